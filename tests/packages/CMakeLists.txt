# What packaging/build-packages makes, used as a site would use it.
if(OPENDAT_SANITIZE)
  return()
endif()

# The fixture `archive` leaves it unpacked at ${PROJECT_BINARY_DIR}/archive. CTest also runs the
# tests of a fixture that was skipped, so each must skip where that folder is missing.
add_test(NAME archive.build COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/unpack-archive ${PROJECT_BINARY_DIR})
set_tests_properties(archive.build PROPERTIES FIXTURES_SETUP archive SKIP_RETURN_CODE 77 TIMEOUT 1800)

# add_package_test(name script [argument...])
function(add_package_test name script)
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${PROJECT_BINARY_DIR} ${PROJECT_VERSION} ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 ENVIRONMENT CC=${CMAKE_C_COMPILER})
endfunction()

foreach(script binaries environment old-glibc)
  add_package_test(archive.${script} ${script})
endforeach()
foreach(script conda rpm without-micromamba)
  add_package_test(packages.${script} ${script})
endforeach()
add_package_test(packages.deb deb ${CMAKE_INSTALL_LIBDIR})
set_tests_properties(archive.binaries archive.environment archive.old-glibc packages.rpm
  PROPERTIES FIXTURES_REQUIRED archive)
set_tests_properties(packages.conda PROPERTIES TIMEOUT 1800)
opendat_mark_long(packages.conda)

set(on_archive ${CMAKE_CURRENT_SOURCE_DIR}/on-archive ${PROJECT_BINARY_DIR})
set(suite $<TARGET_FILE:conformance>)
opendat_add_test_of_cases(archive.conformance ${PROJECT_SOURCE_DIR}/tests/conformance/isolated ${on_archive} ${suite})
set_tests_properties(archive.conformance PROPERTIES FIXTURES_REQUIRED archive TIMEOUT 300)

add_library(hide_newer_calls MODULE hide_newer_calls.c)
target_link_libraries(hide_newer_calls PRIVATE ${CMAKE_DL_LIBS})
set(rdma_core_22 LD_PRELOAD=$<TARGET_FILE:hide_newer_calls>)
foreach(provider cma scm ucm siw)
  set(transfers ${on_archive} ${PROJECT_BINARY_DIR}/archive/bin/datperf
    --local --ia lab-${provider} --size 8,64K --iterations 4)
  opendat_add_guest_test(NAME archive.${provider} COMMAND ${transfers} FIXTURES archive)
  opendat_add_guest_test(NAME archive.${provider}-rdma-core-22 COMMAND ${transfers} FIXTURES archive
    ENVIRONMENT ${rdma_core_22} HIDDEN_VERSIONS=*)
endforeach()
# rdma-core 22 has connections on rdma_cm made in another way. Its GIDs are left out here, since the
# guest takes a second to read them.
opendat_add_guest_test(NAME archive.conformance-rdma-core-22 FIXTURES archive TIMEOUT 300
  COMMAND ${on_archive} ${suite} "[connection],[disconnect],[consumers]"
  ENVIRONMENT ${rdma_core_22} HIDDEN_VERSIONS=RDMACM_* CONFORMANCE_IA=lab-cma DAPL_ACK_TIMER=16)
opendat_add_guest_test(NAME archive.without-rdma-core FIXTURES archive
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/without-rdma-core ${PROJECT_BINARY_DIR} ${PROJECT_VERSION})
