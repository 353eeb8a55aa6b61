# A ctest entry has one outcome, and a program has many cases. So the entry NAME says whether the
# cases that ran passed, and NAME.all-cases, which ctest adds to any run of NAME, is skipped if a
# case was. At its end, ctest names those cases.

set(summary ${PROJECT_BINARY_DIR}/skips/summary)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/CTestCustom.cmake @ONLY CONTENT [=[
set(CTEST_CUSTOM_PRE_TEST [["@CMAKE_CURRENT_SOURCE_DIR@/summary" clear "@summary@"]])
set(CTEST_CUSTOM_POST_TEST [["@CMAKE_CURRENT_SOURCE_DIR@/summary" print "@summary@"]])
]=])

# opendat_add_test_of_cases(name command [argument...]): add_test, for a program of Catch cases.
function(opendat_add_test_of_cases name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "")
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  set(skips ${PROJECT_BINARY_DIR}/skips)
  add_test(NAME ${name} COMMAND ${here}/record ${skips}/${name} ${test_UNPARSED_ARGUMENTS})
  add_test(NAME ${name}.all-cases COMMAND ${here}/list ${skips}/${name} ${skips}/summary)
  set_tests_properties(${name} ${name}.all-cases PROPERTIES SKIP_RETURN_CODE 77)
  # Once the caller has set its labels and fixtures.
  cmake_language(EVAL CODE "cmake_language(DEFER CALL opendat_tie_all_cases ${name})")
endfunction()

function(opendat_tie_all_cases name)
  set_property(TEST ${name} APPEND PROPERTY FIXTURES_REQUIRED ${name}.all-cases)
  get_property(labels TEST ${name} PROPERTY LABELS)
  set_tests_properties(${name}.all-cases PROPERTIES FIXTURES_CLEANUP ${name}.all-cases LABELS "${labels}")
endfunction()

add_executable(skips_sample sample.cpp)
target_link_libraries(skips_sample PRIVATE test_main)
add_test(NAME skips.statuses COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check $<TARGET_FILE:skips_sample>)
