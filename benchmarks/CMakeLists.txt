foreach(program machine_limits write_batches)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE dat_client)
endforeach()
