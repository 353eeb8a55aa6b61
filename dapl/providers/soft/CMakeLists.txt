opendat_add_layer(dapl_soft
  completion_queue.cpp
  key_table.cpp
  mapping.cpp
  memory.cpp
  progress.cpp
  queue_pair.cpp
  shared_queue.cpp
  socket_set.cpp)
target_link_libraries(dapl_soft PUBLIC dapl_transport)
add_subdirectory(iwarp)
