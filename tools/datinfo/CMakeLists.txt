find_package(yaml-cpp REQUIRED)

opendat_add_program(datinfo adapters.cpp devices.cpp diagnosis.cpp main.cpp report.cpp)
target_link_libraries(datinfo PRIVATE dat_catalog yaml-cpp)
if(VERBS_FOUND)
  target_compile_definitions(datinfo PRIVATE DATINFO_HAS_VERBS)
  target_link_libraries(datinfo PRIVATE PkgConfig::VERBS)
endif()
