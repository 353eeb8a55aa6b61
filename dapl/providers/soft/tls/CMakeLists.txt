opendat_add_layer(dapl_soft_tls credentials.cpp fork_guard.cpp key_file.cpp)
target_link_libraries(dapl_soft_tls PUBLIC dapl_transport ${CMAKE_DL_LIBS})

if(NOT TARGET opendat_openssl)
  return()
endif()
opendat_add_library(daplosoft_tls module.map openssl_module.cpp)
opendat_export_headers(daplosoft_tls)
set_target_properties(daplosoft_tls PROPERTIES OUTPUT_NAME daplosoft-tls)
target_link_libraries(daplosoft_tls PRIVATE opendat_openssl)
# Whoever builds the provider gets the module that it loads.
add_dependencies(dapl_soft_tls daplosoft_tls)
