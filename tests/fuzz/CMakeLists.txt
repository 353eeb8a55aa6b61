# libFuzzer targets, which need Clang. Each compiles the code under test itself, for the coverage.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang OR OPENDAT_SANITIZE MATCHES thread)
  return()
endif()

# opendat_add_fuzzer(name layer source...): bin/fuzz_<name>, and a short seeded run of it as a test.
function(opendat_add_fuzzer name layer)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(fuzz_${name} ${name}.cpp ${ARGN})
  target_link_libraries(fuzz_${name} PRIVATE ${layer})
  set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  target_compile_options(fuzz_${name} PRIVATE -O1 -g1 ${sanitizers})
  target_link_options(fuzz_${name} PRIVATE ${sanitizers})
  set_target_properties(fuzz_${name} PROPERTIES UNITY_BUILD ON)
  add_test(NAME fuzz.${name} COMMAND fuzz_${name} -seed=1 -runs=50000 -max_len=512)
endfunction()

opendat_add_fuzzer(dat_conf dat_catalog dat/dat_conf.cpp)
opendat_add_fuzzer(settings dapl_support support/settings.cpp support/spelling.cpp)

set(iwarp crc32c.cpp frame.cpp mpa.cpp parser.cpp)
list(TRANSFORM iwarp PREPEND dapl/providers/soft/iwarp/)
opendat_add_fuzzer(iwarp_stream dapl_soft_iwarp ${iwarp})

if(TARGET dapl_ibverbs_cm)
  opendat_add_fuzzer(cm_message dapl_ibverbs_cm dapl/providers/ibverbs/cm/message.cpp)
endif()

set(shm direct.cpp peer_memory.cpp requester.cpp requester_answers.cpp responder.cpp)
list(TRANSFORM shm PREPEND dapl/providers/soft/shm/)
opendat_add_fuzzer(shm_rings dapl_soft_shm ${shm})
