opendat_add_layer(dapl_soft_shm
  channel.cpp
  direct.cpp
  fabric.cpp
  local_socket.cpp
  peer_memory.cpp
  requester.cpp
  responder.cpp
  revocation.cpp
  session.cpp)
target_link_libraries(dapl_soft_shm PUBLIC dapl_soft)
