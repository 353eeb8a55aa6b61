opendat_add_layer(dapl_soft_shm
  bell.cpp
  direct.cpp
  fabric.cpp
  key_check.cpp
  local_connection.cpp
  local_socket.cpp
  peer_files.cpp
  peer_memory.cpp
  requester.cpp
  requester_answers.cpp
  requester_routes.cpp
  requester_slots.cpp
  responder.cpp
  responder_pulls.cpp
  revocation.cpp
  roster.cpp
  session.cpp
  share_of_limits.cpp)
target_link_libraries(dapl_soft_shm PUBLIC dapl_soft)
# One translation unit in every build, so that the data path inlines across its files.
set_target_properties(dapl_soft_shm PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
