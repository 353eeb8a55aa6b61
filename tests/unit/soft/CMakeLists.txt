add_executable(soft_unit group_test.cpp key_table_test.cpp offers_test.cpp router_test.cpp)
target_link_libraries(soft_unit PRIVATE test_main dapl_soft_shm)
add_test(NAME unit.soft COMMAND soft_unit)
set_tests_properties(unit.soft PROPERTIES TIMEOUT 60)
