opendat_add_layer(dapl_core
  calls/calls.cpp
  events/cno.cpp
  connections/connection_request.cpp
  endpoints/datagram_peer.cpp
  endpoints/endpoint.cpp
  calls/endpoint_calls.cpp
  endpoints/endpoint_completion.cpp
  endpoints/endpoint_config.cpp
  endpoints/endpoint_connection.cpp
  endpoints/endpoint_post.cpp
  endpoints/endpoint_state.cpp
  events/evd.cpp
  events/evd_wait.cpp
  calls/event_calls.cpp
  endpoints/event_order.cpp
  objects/handle.cpp
  endpoints/handshake.cpp
  calls/ia.cpp
  calls/ia_attributes.cpp
  calls/ia_calls.cpp
  calls/ia_progress.cpp
  memory/lmr.cpp
  calls/memory_calls.cpp
  calls/post_calls.cpp
  calls/provider_entry.cpp
  memory/pz.cpp
  memory/rmr.cpp
  connections/service_point.cpp
  calls/service_point_calls.cpp
  events/sleep.cpp
  endpoints/srq.cpp
  events/staging_queue.cpp)
target_link_libraries(dapl_core PUBLIC dapl_transport PRIVATE ${CMAKE_DL_LIBS})
# One translation unit in every build, so that the data path inlines across its files.
set_target_properties(dapl_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
