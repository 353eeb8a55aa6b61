# An installed tree, used from outside as a program's build would use it, and builds in other ways.

if(NOT OPENDAT_SANITIZE)
  add_test(NAME install.moved_prefix
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/use-moved-prefix ${PROJECT_BINARY_DIR} ${CMAKE_INSTALL_LIBDIR})
  set_tests_properties(install.moved_prefix PROPERTIES TIMEOUT 180 ENVIRONMENT CC=${CMAKE_C_COMPILER})

  foreach(way clang aarch64)
    add_test(NAME install.${way} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build-elsewhere ${way})
    set_tests_properties(install.${way} PROPERTIES TIMEOUT 1200 SKIP_RETURN_CODE 77)
    opendat_mark_long(install.${way})
  endforeach()
endif()
