add_subdirectory(fixture)

add_executable(conformance
  check.cpp cno.cpp connection.cpp consumers.cpp datagram.cpp disconnect.cpp endpoint.cpp evd.cpp
  extensions.cpp flags.cpp handles.cpp ia.cpp lmr.cpp model.cpp processes.cpp protection.cpp
  registry.cpp rmr.cpp service_points.cpp srq.cpp states.cpp transfer.cpp)
opendat_export_headers(conformance)
target_link_libraries(conformance PRIVATE dat_fixture test_main)

add_test(NAME conformance.imports
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-imports $<TARGET_FILE:dat2> $<TARGET_FILE:conformance>)
