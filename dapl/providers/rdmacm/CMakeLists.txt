opendat_add_provider(daplofa DAPL_CMA_2.0
  connection.cpp
  event_channel.cpp
  interface.cpp
  listener.cpp
  provider.cpp)
opendat_export_headers(daplofa)
target_link_libraries(daplofa PRIVATE dapl_ibverbs PkgConfig::RDMACM)
