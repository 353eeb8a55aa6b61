opendat_add_layer(dapl_support
  descriptor.cpp
  event_loop.cpp
  lock.cpp
  log.cpp
  socket_address.cpp)
target_link_libraries(dapl_support PUBLIC Boost::headers fmt::fmt-header-only Threads::Threads)
