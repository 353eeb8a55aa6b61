# Debian's unmodified DAT programs on our libraries, and our libraries beside Debian's.

add_test(NAME stock.fetch COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fetch-stock ${PROJECT_BINARY_DIR}/stock)
set_tests_properties(stock.fetch PROPERTIES FIXTURES_SETUP stock SKIP_RETURN_CODE 77 TIMEOUT 300)

add_library(keep_loaded MODULE keep_loaded.c)
add_library(pauses MODULE pauses.c)
target_link_libraries(pauses PRIVATE dat2_headers ${CMAKE_DL_LIBS})
set_target_properties(keep_loaded pauses PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# opendat_add_pair_test(name server client program [argument...]): a test that runs `pair`, which
# explains the last four. It runs on this machine if the server's IA is soft, else in the guest.
function(opendat_add_pair_test name server client program)
  set(command ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/pair ${PROJECT_BINARY_DIR} ${server} ${client} ${program} ${ARGN})
  if(server MATCHES "^soft")
    add_test(NAME ${name} COMMAND ${command})
    set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED stock SKIP_RETURN_CODE 77 TIMEOUT 120)
    return()
  endif()
  if(program STREQUAL dapltest)  # its ports are its own
    list(APPEND options LOCK dapltest)
  endif()
  if(NOT "${server} ${client}" MATCHES "lab-(siw|soft)")
    list(APPEND options ANY_DEVICE)
  endif()
  opendat_add_guest_test(NAME ${name} COMMAND ${command} FIXTURES stock ${options})
endfunction()

# Debian's programs cannot load libraries that need a sanitizer's runtime.
if(NOT OPENDAT_SANITIZE)
  include(cases.cmake)
endif()
