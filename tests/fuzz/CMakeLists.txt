# libFuzzer targets, which scripts/fuzz builds and runs. Other builds only declare them, for clang-tidy.
function(opendat_add_fuzzer name layer)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE ${layer})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

opendat_add_fuzzer(dat_conf dat_catalog)
opendat_add_fuzzer(settings dapl_support)
opendat_add_fuzzer(iwarp_stream dapl_soft_iwarp)
opendat_add_fuzzer(shm_rings dapl_soft_shm)
if(TARGET dapl_ibverbs_cm)
  opendat_add_fuzzer(cm_message dapl_ibverbs_cm)
endif()
