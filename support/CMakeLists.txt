opendat_add_layer(dapl_support
  descriptor.cpp
  event_loop.cpp
  inheritance.cpp
  lock.cpp
  log.cpp
  settings.cpp
  socket_address.cpp
  spelling.cpp)
target_link_libraries(dapl_support PUBLIC Boost::headers fmt::fmt-header-only Threads::Threads)
