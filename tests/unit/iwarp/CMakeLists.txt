add_executable(iwarp_unit frame_test.cpp handshake_test.cpp)
target_link_libraries(iwarp_unit PRIVATE test_main dapl_soft_iwarp)
add_test(NAME unit.iwarp COMMAND iwarp_unit)
set_tests_properties(unit.iwarp PROPERTIES TIMEOUT 60)
