add_subdirectory(iwarp)
add_subdirectory(cm)
add_subdirectory(soft)

add_executable(support_unit event_loop_test.cpp helper_threads_test.cpp lock_loans_test.cpp lock_test.cpp)
target_link_libraries(support_unit PRIVATE test_main dapl_support)
add_test(NAME unit.support COMMAND support_unit)
set_tests_properties(unit.support PROPERTIES TIMEOUT 60)

# The whole core links only with a provider.
add_executable(core_unit event_order_test.cpp ${PROJECT_SOURCE_DIR}/dapl/core/endpoints/event_order.cpp)
target_link_libraries(core_unit PRIVATE test_main dapl_transport)
target_include_directories(core_unit PRIVATE $<TARGET_PROPERTY:dapl_core,INTERFACE_INCLUDE_DIRECTORIES>)
add_test(NAME unit.core COMMAND core_unit)
set_tests_properties(unit.core PROPERTIES TIMEOUT 60)
