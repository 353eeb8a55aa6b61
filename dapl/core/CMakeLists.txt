# A provider sees these three headers of the core and no others.
add_library(dapl_transport INTERFACE)
set(transport_view ${PROJECT_BINARY_DIR}/layers/dapl_transport)
file(MAKE_DIRECTORY ${transport_view}/dapl/core)
foreach(header error.hpp transport.hpp work.hpp)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${header} ${transport_view}/dapl/core/${header} SYMBOLIC)
endforeach()
target_include_directories(dapl_transport INTERFACE ${transport_view})
target_link_libraries(dapl_transport INTERFACE dat2_headers dapl_support)

opendat_add_layer(dapl_core
  calls.cpp
  cno.cpp
  connection_request.cpp
  datagram_peer.cpp
  endpoint.cpp
  endpoint_calls.cpp
  endpoint_completion.cpp
  endpoint_config.cpp
  endpoint_connection.cpp
  endpoint_post.cpp
  endpoint_state.cpp
  evd.cpp
  evd_wait.cpp
  event_calls.cpp
  event_order.cpp
  handle.cpp
  handshake.cpp
  ia.cpp
  ia_attributes.cpp
  ia_calls.cpp
  ia_progress.cpp
  lmr.cpp
  memory_calls.cpp
  post_calls.cpp
  provider_entry.cpp
  pz.cpp
  rmr.cpp
  service_point.cpp
  service_point_calls.cpp
  sleep.cpp
  srq.cpp
  staging_queue.cpp)
target_link_libraries(dapl_core PUBLIC dat2_headers dapl_support PRIVATE ${CMAKE_DL_LIBS})
# One translation unit in every build, so that the data path inlines across its files.
set_target_properties(dapl_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
