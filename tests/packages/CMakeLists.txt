# What packaging/build-packages makes, used as a site would use it.
if(OPENDAT_SANITIZE)
  return()
endif()

# The fixture `archive` leaves it unpacked at ${PROJECT_BINARY_DIR}/archive. CTest also runs the
# tests of a fixture that was skipped, so each must skip where that folder is missing.
add_test(NAME archive.build COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/unpack-archive ${PROJECT_BINARY_DIR})
set_tests_properties(archive.build PROPERTIES FIXTURES_SETUP archive SKIP_RETURN_CODE 77 TIMEOUT 1800)
