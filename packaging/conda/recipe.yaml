# For rattler-build. `packaging/build-packages CONDA` runs it, with the version of CMakeLists.txt.
package:
  name: opendat
  version: ${{ env.get("OPENDAT_VERSION") }}

source:
  path: ../..

build:
  script:
    - install -D -m 644 "$(packaging/unpacked-folder "$PREFIX" libopenssl-static)"/info/licenses/LICENSE*
      notices/Apache-2.0
    - cmake -S . -B build -G Ninja ${CMAKE_ARGS} -DCMAKE_INSTALL_PREFIX="$PREFIX" -DCMAKE_INSTALL_LIBDIR=lib
      -DCMAKE_BUILD_TYPE=Release -DBUILD_TESTING=OFF -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
      -DOPENDAT_TLS=ON -DOPENDAT_NOTICES="$PWD/notices"
    - cmake --build build --parallel "$CPU_COUNT"
    - cmake --install build --strip

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - cmake >=3.22
    - ninja
    - pkg-config
  host:
    - cli11 2.3.*
    - fmt 9.1.*
    - libboost-headers 1.82.*
    - libopenssl-static 3.5.*
    - rdma-core
    - yaml-cpp
  ignore_run_exports:
    from_package:
      - fmt # only its headers are used
      - libopenssl-static
  run_exports:
    - ${{ pin_subpackage("opendat", upper_bound="x") }}

tests:
  - script:
      - datperf --local --ia soft --iterations 20

about:
  summary: DAT/uDAPL 2.0 and 1.2 on RDMA devices and without them
  license: BSD-2-Clause AND Apache-2.0
  license_file: LICENSE
