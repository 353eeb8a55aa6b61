opendat_add_layer(dapl_ibverbs
  bind_gate.cpp
  completion_queue.cpp
  device.cpp
  device_info.cpp
  fabric.cpp
  gid_table.cpp
  handles.cpp
  headroom.cpp
  kernel_files.cpp
  memory.cpp
  path.cpp
  port.cpp
  queue_pair.cpp
  read_gate.cpp
  sequencer.cpp
  shared_queue.cpp)
target_link_libraries(dapl_ibverbs PUBLIC dapl_transport PkgConfig::VERBS ${CMAKE_DL_LIBS})

add_subdirectory(cm)
