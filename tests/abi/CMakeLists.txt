# The binary and source interfaces, against Debian's OpenFabrics DAPL and our own baseline.

function(add_abi_test name)
  add_test(NAME abi.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${name} ${ARGN})
  set_tests_properties(abi.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120
    ENVIRONMENT "CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER}")
endfunction()

set(headers ${PROJECT_SOURCE_DIR}/dat/include)
add_abi_test(headers-alone ${headers})
add_abi_test(compare-headers ${headers} ${PROJECT_BINARY_DIR}/stock)
set_tests_properties(abi.compare-headers PROPERTIES FIXTURES_REQUIRED stock)
add_abi_test(dat1-headers ${headers})

if(NOT OPENDAT_SANITIZE)
  add_abi_test(dat1-library ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${headers})
  add_abi_test(libraries ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${PROJECT_BINARY_DIR}/stock)
  set_tests_properties(abi.libraries PROPERTIES FIXTURES_REQUIRED stock)

  target_compile_options(dat2 PRIVATE -g2)  # abidiff reads the types from it
  add_abi_test(baseline $<TARGET_FILE:dat2>)
endif()
