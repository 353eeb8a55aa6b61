opendat_add_layer(dapl_soft_tls credentials.cpp key_file.cpp)
target_link_libraries(dapl_soft_tls PUBLIC dapl_transport ${CMAKE_DL_LIBS})

# A hidden copy of its own cannot clash with an OpenSSL inside the program.
set(OPENSSL_USE_STATIC_LIBS ON)
find_package(OpenSSL 3.0 REQUIRED)
opendat_add_library(daplosoft_tls module.map openssl_module.cpp)
opendat_export_headers(daplosoft_tls)
set_target_properties(daplosoft_tls PROPERTIES OUTPUT_NAME daplosoft-tls)
target_link_libraries(daplosoft_tls PRIVATE OpenSSL::SSL)
