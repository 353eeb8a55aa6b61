add_subdirectory(soft)

if(NOT VERBS_FOUND)
  message(STATUS "libibverbs was not found: skipping the providers for RDMA devices")
  return()
endif()
add_subdirectory(ibverbs)

if(RDMACM_FOUND)
  add_subdirectory(rdmacm)
else()
  message(STATUS "librdmacm was not found: skipping libdaplofa")
endif()
