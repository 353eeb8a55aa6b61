opendat_add_layer(dapl_ibverbs_cm
  exchange.cpp
  handshake.cpp
  handshaking_device.cpp
  lookout.cpp
  mailbox.cpp
  mailbox_address.cpp
  message.cpp
  socket_line.cpp
  socket_listener.cpp
  switchboard.cpp)
target_link_libraries(dapl_ibverbs_cm PUBLIC dapl_ibverbs)

opendat_add_provider(daploscm DAPL_SCM_2.0 scm.cpp)
target_link_libraries(daploscm PRIVATE dapl_ibverbs_cm)

opendat_add_provider(daploucm DAPL_OCM_2.0 uninherited_context.cpp ucm.cpp)
target_link_libraries(daploucm PRIVATE dapl_ibverbs_cm)
