add_executable(datagram_tests
  crowd.cpp delivery.cpp lost_peers.cpp many_peers.cpp station.cpp strangers.cpp)
opendat_export_headers(datagram_tests)
# The scripted peer needs the format.
target_link_libraries(datagram_tests PRIVATE dat_fixture test_main dapl_soft_datagram)
add_dependencies(datagram_tests daplosoft)

set(cases $<TARGET_FILE:datagram_tests>)
opendat_add_soft_test(datagram.shm ${cases})
opendat_add_soft_test(datagram.tcp DAPL_SOFT_TRANSPORT=tcp ${cases})
if(OPENDAT_SANITIZE)
  return()
endif()

opendat_add_soft_test(datagram.crowds-shm ${cases} [long])
opendat_add_soft_test(datagram.crowds-tcp DAPL_SOFT_TRANSPORT=tcp ${cases} [long])
opendat_mark_long(datagram.crowds-shm datagram.crowds-tcp)

function(add_two_hosts_test name)
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/two-hosts ${PROJECT_BINARY_DIR} ${ARGN})
  set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED stock SKIP_RETURN_CODE 77 TIMEOUT 120)
endfunction()
add_two_hosts_test(datagram.two_hosts)

if(NOT TARGET daplosoft_tls)
  return()
endif()

# The scripted peer speaks no TLS.
set(with_key ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/with-shared-key ${cases} ~[script]~[long])
opendat_add_soft_test(datagram.shared-key-shm ${with_key})
opendat_add_soft_test(datagram.shared-key-tcp DAPL_SOFT_TRANSPORT=tcp ${with_key})
add_two_hosts_test(datagram.shared-key-two_hosts --shared-key)
opendat_mark_long(datagram.shared-key-shm datagram.shared-key-tcp datagram.shared-key-two_hosts)
