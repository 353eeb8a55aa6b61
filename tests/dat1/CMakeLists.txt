# libdat.so.1: what it translates, and how it loads. tests/conformance also runs through it.

file(READ ../abi/dat1-x86_64.tsv facts)
file(CONFIGURE OUTPUT facts.inc CONTENT "R\"(${facts})\"\n")

add_executable(dat1_test limits_test.cpp translation_test.cpp)
opendat_export_headers(dat1_test)
target_include_directories(dat1_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(dat1_test PRIVATE dat1_caller dat_fixture test_main)
opendat_add_soft_test(dat1.calls $<TARGET_FILE:dat1_test>)
# Not with shared pages, where the first access to a peer's region maps it and records that.
opendat_add_soft_test(dat1.posts_on_rings DAPL_SOFT_CMA=0 $<TARGET_FILE:dat1_test> [posts])
opendat_add_soft_test(dat1.posts_on_tcp DAPL_SOFT_TRANSPORT=tcp $<TARGET_FILE:dat1_test> [posts])

if(OPENDAT_SANITIZE)
  return()
endif()

# add_transfer(target function version linked)
function(add_transfer target function version linked)
  target_compile_definitions(${target} PRIVATE TRANSFER=${function} VERSION=${version} LINKED=${linked})
  target_link_libraries(${target} PRIVATE dat2_headers $<${linked}:dat${version}>)
endfunction()

foreach(version 1 2)
  math(EXPR other "3 - ${version}")
  add_library(dlsym_dat${version} OBJECT transfer.c)
  add_transfer(dlsym_dat${version} dlsym_dat${version} ${version} 0)
  add_library(linked_dat${version} SHARED transfer.c)
  add_transfer(linked_dat${version} linked_dat${version} ${version} 1)
  add_executable(dat${version}_with_dat${other} linked.c transfer.c)
  add_transfer(dat${version}_with_dat${other} linked_dat${version} ${version} 1)
  target_link_libraries(dat${version}_with_dat${other} PRIVATE linked_dat${other})
endforeach()

add_executable(dat1_load load.c)
target_compile_definitions(dat1_load PRIVATE _GNU_SOURCE)
target_link_libraries(dat1_load PRIVATE dlsym_dat1 dlsym_dat2 ${CMAKE_DL_LIBS})

add_test(NAME dat1.loading COMMAND ${PROJECT_SOURCE_DIR}/tests/conformance/isolated
  ${CMAKE_CURRENT_SOURCE_DIR}/loading ${PROJECT_BINARY_DIR})
set_tests_properties(dat1.loading PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120)

if(TARGET daplofa)
  opendat_add_guest_test(NAME dat1.verbs COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/on-verbs ${PROJECT_BINARY_DIR})
  opendat_add_guest_test(NAME dat1.posts_on_verbs COMMAND $<TARGET_FILE:dat1_test> [posts] ANY_DEVICE
    ENVIRONMENT CONFORMANCE_IA=lab-cma)
endif()
