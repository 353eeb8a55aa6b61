add_subdirectory(iwarp)
add_subdirectory(cm)

add_executable(support_unit event_loop_test.cpp lock_test.cpp)
target_link_libraries(support_unit PRIVATE test_main dapl_support)
add_test(NAME unit.support COMMAND support_unit)
set_tests_properties(unit.support PROPERTIES TIMEOUT 60)
