# DAPL_SOFT_MULTIPATH=1.

add_executable(multipath_test hosts.cpp multipath_test.cpp traffic.cpp ../iwarp/side.cpp)
target_link_libraries(multipath_test PRIVATE dapl_support dat_client test_main)
target_compile_definitions(multipath_test PRIVATE DATINFO="$<TARGET_FILE:datinfo>")
add_dependencies(multipath_test daplosoft datinfo)

function(add_multipath_test name)
  add_test(NAME multipath.${name} COMMAND ${ARGN})
  set_tests_properties(multipath.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

set(isolated ${PROJECT_SOURCE_DIR}/tests/conformance/isolated)
set(cases env DAT_OVERRIDE=${CMAKE_CURRENT_SOURCE_DIR}/dat.conf $<TARGET_FILE:multipath_test>)
foreach(tag failover partition fallback death joins every-loss idle suspension)
  add_multipath_test(${tag} ${isolated} ${cases} [${tag}])
endforeach()
opendat_mark_long(multipath.every-loss multipath.idle multipath.suspension)
add_multipath_test(setup ${CMAKE_CURRENT_SOURCE_DIR}/setup ${PROJECT_BINARY_DIR})
