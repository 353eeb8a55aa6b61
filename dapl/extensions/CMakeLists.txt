# Objects, not an archive: nothing in a provider refers to its exports.
add_library(dapl_extensions OBJECT counters.cpp datagrams.cpp dispatch.cpp exports.cpp rdma.cpp)
opendat_export_headers(dapl_extensions)
target_link_libraries(dapl_extensions PUBLIC dapl_core)
set_target_properties(dapl_extensions PROPERTIES UNITY_BUILD ON)

# opendat_add_provider(target version_node source...): a provider library. Its sources define
# dapl::transport::exported_provider, and see nothing of the core but the transport interface.
function(opendat_add_provider target version_node)
  set(version_script ${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/provider.map.in ${version_script} @ONLY)
  opendat_add_library(${target} ${version_script} ${ARGN} $<TARGET_OBJECTS:dapl_extensions>)
  target_link_libraries(${target} PRIVATE $<LINK_ONLY:dapl_core> dapl_transport dat2)
endfunction()
