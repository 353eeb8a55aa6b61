opendat_add_layer(dat_client
  adapter.cpp
  buffer.cpp
  channel.cpp
  endpoint.cpp
  error.cpp
  events.cpp
  pattern.cpp
  program.cpp
  rendezvous.cpp)
target_link_libraries(dat_client PUBLIC dat2 dat2_headers dapl_support)
