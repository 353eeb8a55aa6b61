opendat_add_layer(dapl_soft_datagram
  carrier.cpp
  crowding.cpp
  exit_delay.cpp
  format.cpp
  hub.cpp
  pair.cpp
  parcel.cpp
  peer.cpp
  resolution.cpp
  resolver.cpp
  switchboard.cpp
  switchboard_calls.cpp)
target_link_libraries(dapl_soft_datagram PUBLIC dapl_soft)
# One translation unit in every build, so that the data path inlines across its files.
set_target_properties(dapl_soft_datagram PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
