add_executable(stress
  crowds.cpp exhaustion.cpp interruptions.cpp leaks.cpp peers.cpp races.cpp stress.cpp traffic.cpp)
opendat_export_headers(stress)
target_link_libraries(stress PRIVATE dat_fixture test_main)
# A sanitizer hooks the same functions.
if(NOT OPENDAT_SANITIZE)
  target_sources(stress PRIVATE faults.cpp sweep.cpp)
  set_source_files_properties(faults.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  set_target_properties(stress PROPERTIES ENABLE_EXPORTS ON)
endif()

add_executable(confined confined.cpp)
