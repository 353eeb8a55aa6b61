opendat_add_layer(stress_support stress.cpp traffic.cpp)
target_link_libraries(stress_support PUBLIC dat_fixture test_main)

add_executable(stress
  crowds.cpp exhaustion.cpp interruptions.cpp leaks.cpp link_down.cpp peers.cpp races.cpp soak.cpp)
target_link_libraries(stress PRIVATE stress_support)

add_executable(confined confined.cpp)
