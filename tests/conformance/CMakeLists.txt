add_subdirectory(fixture)

add_library(conformance_cases OBJECT
  check.cpp cno.cpp connection.cpp consumers.cpp datagram.cpp deep_queues.cpp disconnect.cpp
  endpoint.cpp evd.cpp extensions.cpp flags.cpp handles.cpp ia.cpp lmr.cpp model.cpp processes.cpp protection.cpp
  registry.cpp rmr.cpp service_points.cpp silence.cpp srq.cpp states.cpp transfer.cpp)
opendat_export_headers(conformance_cases)
target_link_libraries(conformance_cases PUBLIC dat_fixture test_main)

add_executable(conformance version.cpp)
target_link_libraries(conformance PRIVATE conformance_cases)

add_subdirectory(through_dat1)

add_test(NAME conformance.imports
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-imports $<TARGET_FILE:dat2> $<TARGET_FILE:conformance>)

# opendat_add_soft_test(name [AS_ROOT] command [argument...]), in a network namespace of its own:
# as an ordinary user with default limits, or as that namespace's root.
function(opendat_add_soft_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test AS_ROOT "" "")
  set(start ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/ordinary ${PROJECT_BINARY_DIR})
  if(test_AS_ROOT)
    set(start ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/isolated)
  endif()
  opendat_add_test_of_cases(${name} ${start} env ${test_UNPARSED_ARGUMENTS})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
  if(OPENDAT_SANITIZE MATCHES thread)
    # Each child process would sleep for a second at its exit.
    set_tests_properties(${name} PROPERTIES ENVIRONMENT TSAN_OPTIONS=atexit_sleep_ms=0)
  endif()
endfunction()

# opendat_add_soft_tests(name command [argument...]): one test for each path of soft.
function(opendat_add_soft_tests name)
  opendat_add_soft_test(${name}.soft ${ARGN})
  opendat_add_soft_test(${name}.soft-rings DAPL_SOFT_CMA=0 ${ARGN})
  opendat_add_soft_test(${name}.soft-shared-pages DAPL_SOFT_SHARE_PAGES=1 ${ARGN})
  opendat_add_soft_test(${name}.soft-tcp DAPL_SOFT_TRANSPORT=tcp ${ARGN})
endfunction()

set(suite $<TARGET_FILE:conformance>)
opendat_add_soft_tests(conformance ${suite})
set(suite_of_dat1 $<TARGET_FILE:conformance_dat1> "~[dat2]~[datagram]~[extensions]~[counters]")
opendat_add_soft_test(conformance.dat1-soft ${suite_of_dat1})

if(TARGET daplofa)
  # Sanitized code is slow in the guest, and the providers differ only in how they connect.
  if(OPENDAT_SANITIZE)
    set(cases_of_ucm "[connection],[disconnect],[psp],[rsp],[datagram]")
  endif()
  # With the default timer, a request to a dead peer takes half a minute to fail.
  foreach(provider cma scm ucm)
    opendat_add_guest_test(NAME conformance.${provider} COMMAND ${suite} ${cases_of_${provider}}
      TIMEOUT 300 ANY_DEVICE ENVIRONMENT CONFORMANCE_IA=lab-${provider} DAPL_ACK_TIMER=16)
  endforeach()
  opendat_add_guest_test(NAME conformance.siw COMMAND ${suite} TIMEOUT 300
    ENVIRONMENT CONFORMANCE_IA=lab-siw)
  opendat_add_guest_test(NAME conformance.dat1-cma COMMAND ${suite_of_dat1} TIMEOUT 300 ANY_DEVICE
    ENVIRONMENT CONFORMANCE_IA=lab-cma DAPL_ACK_TIMER=16)
  opendat_mark_long(conformance.dat1-cma)
  if(OPENDAT_SANITIZE)
    opendat_mark_long(conformance.cma)
  endif()
endif()
