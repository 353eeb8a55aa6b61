# libdat.so.1. It does not link to libdat2: see libdat2.cpp.
opendat_add_library(dat1 libdat.map
  adapters.cpp
  codes.cpp
  connections.cpp
  endpoints.cpp
  events.cpp
  libdat2.cpp
  memory.cpp
  posts.cpp)
add_library(dat2::dat1 ALIAS dat1)
add_dependencies(dat1 dat2)
opendat_export_headers(dat1)
target_link_libraries(dat1 PUBLIC dat2_headers PRIVATE dapl_support ${CMAKE_DL_LIBS})
set_target_properties(dat1 PROPERTIES OUTPUT_NAME dat VERSION 1.2.0 SOVERSION 1)
