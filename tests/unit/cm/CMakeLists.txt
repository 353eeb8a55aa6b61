if(NOT TARGET dapl_ibverbs_cm)
  return()
endif()

add_executable(cm_unit address_test.cpp message_test.cpp)
target_link_libraries(cm_unit PRIVATE test_main dapl_ibverbs_cm)
add_test(NAME unit.cm COMMAND cm_unit)
set_tests_properties(unit.cm PROPERTIES TIMEOUT 60)
