# What the portable suite cannot reach, because it takes changing the machine.
add_executable(verbs_tests
  addresses.cpp
  driver_calls.cpp
  fabric.cpp
  port_events.cpp
  process.cpp
  queues.cpp
  rig.cpp
  silent_hosts.cpp
  transitions.cpp)
opendat_export_headers(verbs_tests)
target_link_libraries(verbs_tests PRIVATE test_main dat_client dapl_ibverbs PkgConfig::RDMACM)
add_dependencies(verbs_tests daplofa daploscm daploucm)

opendat_add_guest_test(NAME verbs COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run $<TARGET_FILE:verbs_tests>)

add_subdirectory(managers)
