# The libraries as guests of a daemon. Each case opens its IAs in a child, which loads them afresh.
add_executable(host_process fork.cpp log.cpp standard_descriptors.cpp)
target_link_libraries(host_process PRIVATE stress_support)

set(program $<TARGET_FILE:host_process>)
opendat_add_soft_test(host_process.soft ${program})
opendat_add_soft_test(host_process.soft-tcp DAPL_SOFT_TRANSPORT=tcp ${program})
opendat_add_soft_test(host_process.syslog AS_ROOT ${program} "a syslog daemon*")

if(TARGET daplofa AND NOT OPENDAT_SANITIZE)
  foreach(provider cma scm ucm siw)
    opendat_add_guest_test(NAME host_process.${provider} COMMAND ${program} [each-provider] TIMEOUT 300
      ENVIRONMENT CONFORMANCE_IA=lab-${provider})
  endforeach()
  opendat_mark_long(host_process.siw)
endif()
