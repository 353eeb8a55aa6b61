# The software provider over TCP.

add_executable(iwarp_test
  flood.cpp guard_test.cpp handshake_test.cpp mock_peer.cpp network_test.cpp protocol_test.cpp
  side.cpp transfer_test.cpp)
target_link_libraries(iwarp_test PRIVATE dapl_soft_iwarp dat_client test_main)
add_dependencies(iwarp_test daplosoft)

function(add_iwarp_test name)
  add_test(NAME iwarp.${name} COMMAND ${ARGN})
  set_tests_properties(iwarp.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 180
    ENVIRONMENT DAT_OVERRIDE=${CMAKE_CURRENT_SOURCE_DIR}/dat.conf)
endfunction()

set(isolated ${PROJECT_SOURCE_DIR}/tests/conformance/isolated)
foreach(tag protocol guards handshake transfers namespaces ipv6 partition loss)
  add_iwarp_test(${tag} ${isolated} $<TARGET_FILE:iwarp_test> [${tag}])
endforeach()
add_iwarp_test(users iwarp_test [users])
add_iwarp_test(capture ${isolated} ${CMAKE_CURRENT_SOURCE_DIR}/capture $<TARGET_FILE:iwarp_test>)
