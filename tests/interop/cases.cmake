# Which programs run on which IAs.

# Each case is a command line. The sizes suit an emulated device.
set(case_dtest dtest -b 4096 -B 30)
set(case_dtest-poll ${case_dtest} -p)
set(case_dtest-cno ${case_dtest} -c)
set(case_dtest-write ${case_dtest} -w)
set(case_dtest-write-pingpong ${case_dtest} -W -D)
set(case_dtestx dtestx)
set(case_dtestcm dtestcm -c 200)
set(case_dtestcm-wait ${case_dtestcm} -w)
set(case_dtestx-datagram dtestx -u)
set(case_dtestx-datagram-many dtestx -U 3 -m)
set(case_dtestx-datagram-burst dtestx -U 200 -m)
set(case_dtestcm-datagram ${case_dtestcm-wait} -u)
set(case_dtestsrq dtestsrq -c 4 -B 8)
set(mixed_operations client SR 256 3 server RW 4096 2 client RR 4096 2 server SR 256 3
                     client RW 9000 1 server RR 100 1 client SR 64 1 -f server SR 64 1 -f)
set(case_dapltest-validate dapltest -T T -i 20 -V ${mixed_operations})
set(case_dapltest-poll dapltest -T T -i 20 -V -P ${mixed_operations})
set(case_dapltest-reserved dapltest -T T -i 20 -V -r -w 2 ${mixed_operations})
set(case_dapltest-threads dapltest -T T -i 10 -V -t 3 -w 4 ${mixed_operations})
set(case_dapltest-performance dapltest -T P -i 200 -m b RW 4096 2)
set(case_dapltest-performance-poll dapltest -T P -i 200 -m p RR 4096 2)
set(case_dapltest-limits dapltest -T L -m 20)

set(every_case dtest dtest-poll dtest-cno dtest-write dtest-write-pingpong dtestx dtestcm dtestcm-wait
  dtestsrq dapltest-validate dapltest-poll dapltest-reserved dapltest-threads dapltest-performance
  dapltest-performance-poll dapltest-limits)
set(datagram_cases dtestx-datagram dtestx-datagram-many dtestcm-datagram)
set(one_of_each dtest dtestx dtestcm-wait dapltest-threads)

function(add_cases group server client)
  foreach(case IN LISTS ARGN)
    opendat_add_pair_test(interop.${group}.${case} ${server} ${client} ${case_${case}})
  endforeach()
endfunction()

# Shows that a failure below lies neither in the lab nor in this harness.
add_cases(stock lab-cma,stock lab-cma,stock dtest)

add_cases(soft soft soft ${every_case} ${datagram_cases})
add_cases(soft soft soft dtestx-datagram-burst)
add_cases(soft-rings soft,DAPL_SOFT_CMA=0 soft,DAPL_SOFT_CMA=0 ${every_case})
add_cases(soft-tcp soft,DAPL_SOFT_TRANSPORT=tcp soft,DAPL_SOFT_TRANSPORT=tcp ${every_case}
  ${datagram_cases})

if(NOT TARGET daplofa)
  return()
endif()

opendat_add_guest_test(NAME interop.markers FIXTURES stock TIMEOUT 240 ANY_DEVICE LOCK ports dapltest
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/markers ${PROJECT_BINARY_DIR})

foreach(manager cma scm)
  set(ia lab-${manager})
  add_cases(${manager} ${ia} ${ia} ${every_case})
  add_cases(${manager}-stock-server ${ia},stock ${ia} ${one_of_each})
  add_cases(${manager}-stock-client ${ia} ${ia},stock ${one_of_each})
  add_cases(${manager}-crossed ${ia},stock-registry ${ia},stock-provider dtest dapltest-threads)
endforeach()

add_cases(scm lab-scm lab-scm ${datagram_cases})
