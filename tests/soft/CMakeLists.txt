add_executable(soft_tests
  addresses.cpp
  costs.cpp
  faults.cpp
  limits.cpp
  party.cpp
  shared_pages.cpp
  transfers.cpp)
opendat_export_headers(soft_tests)
target_link_libraries(soft_tests PRIVATE dat_client test_main)
add_dependencies(soft_tests daplosoft)

# add_soft_test(name filter condition variable=value...): skipped unless the shell condition holds.
function(add_soft_test name filter condition)
  add_test(NAME soft.${name}
    COMMAND sh -c "${condition} || exit 77; exec \"$@\"" - $<TARGET_FILE:soft_tests> ${filter})
  set(defaults DAT_OVERRIDE=/dev/null DAPL_SOFT_TRANSPORT=auto DAPL_SOFT_CMA=1 DAPL_SOFT_SHARE_PAGES=0)
  set_tests_properties(soft.${name} PROPERTIES
    TIMEOUT 300 SKIP_RETURN_CODE 77 ENVIRONMENT "${defaults};${ARGN}")
endfunction()

set(anywhere "~[network]~[users]")
add_soft_test(one_copy "${anywhere}~[shared-pages]" true)
add_soft_test(rings "${anywhere}~[once]~[shared-pages]~[one-copy]" true DAPL_SOFT_CMA=0)
add_soft_test(shared_pages "${anywhere}~[once]" true DAPL_SOFT_SHARE_PAGES=1)
add_soft_test(addresses "[network]" "unshare -rn true")
add_soft_test(users "[users]" "unshare -n setpriv --reuid 12345 true")
