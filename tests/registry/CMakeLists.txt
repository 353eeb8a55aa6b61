# libdat2 and datinfo, on a provider that only answers.

add_library(mock_provider MODULE mock_provider.cpp)
target_link_libraries(mock_provider PRIVATE dat2_headers)
set_target_properties(mock_provider PROPERTIES CXX_VISIBILITY_PRESET default)

# Every slot of the provider table whose call is dispatched by its first handle.
file(STRINGS ${PROJECT_SOURCE_DIR}/dat/include/dat2/udat_redirection.h slots REGEX "_func;$")
list(FILTER slots EXCLUDE REGEX "ia_open|ia_close|ia_ha_related|extendedop")
list(TRANSFORM slots REPLACE ".* (.*)_func.*" "SLOT(\\1)")
list(JOIN slots "\n" slots)
file(CONFIGURE OUTPUT slots.inc CONTENT "${slots}\n")

add_executable(registry_test
  dat_conf_test.cpp
  dispatch_test.cpp
  open_test.cpp
  process_test.cpp
  settings_test.cpp)
opendat_export_headers(registry_test)
target_include_directories(registry_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(registry_test PRIVATE dat2 dat_catalog test_main)
add_dependencies(registry_test mock_provider)
add_test(NAME registry.calls COMMAND registry_test WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(registry.calls PROPERTIES TIMEOUT 120 ENVIRONMENT "DAT_OVERRIDE=dat.conf;DAT_DBG_TYPE=0xf")

add_executable(open_privately open_privately.c)
target_link_libraries(open_privately PRIVATE dat2_headers ${CMAKE_DL_LIBS})
if(NOT OPENDAT_SANITIZE)
  add_test(NAME registry.dlopen COMMAND open_privately $<TARGET_LINKER_FILE:dat2> mock $<TARGET_FILE:mock_provider>
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(registry.dlopen PROPERTIES TIMEOUT 60 ENVIRONMENT DAT_OVERRIDE=dat.conf)
endif()

add_test(NAME registry.datinfo
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/datinfo-on-fake-host $<TARGET_FILE:datinfo> $<TARGET_FILE:confined>)
set_tests_properties(registry.datinfo PROPERTIES TIMEOUT 120 SKIP_RETURN_CODE 77)

if(RDMACM_FOUND AND VERBS_FOUND)
  opendat_add_guest_test(NAME registry.discovery
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/discovery $<TARGET_FILE:datinfo>)
endif()
