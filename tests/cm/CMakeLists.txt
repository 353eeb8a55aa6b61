# What is particular to scm and ucm: their qualifiers, faulty peers and a faulty network.
if(NOT TARGET dapl_ibverbs_cm)
  return()
endif()

add_executable(cm_cases both.cpp dead_peers.cpp newest_pair.cpp relay.cpp scm.cpp ucm.cpp)
opendat_export_headers(cm_cases)
target_link_libraries(cm_cases PRIVATE dat_fixture test_main dapl_ibverbs_cm)

foreach(manager scm ucm)
  opendat_add_guest_test(NAME cm.${manager} COMMAND $<TARGET_FILE:cm_cases> [${manager}] -d yes
    ENVIRONMENT CONFORMANCE_IA=lab-${manager} TIMEOUT 240 LOCK cm.${manager})
endforeach()
