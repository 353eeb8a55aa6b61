opendat_add_layer(dat1_caller libdat.cpp)
target_link_libraries(dat1_caller PUBLIC dat2 PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(dat1_caller PRIVATE BUILT_LIBDAT="$<TARGET_FILE:dat1>")
add_dependencies(dat1_caller dat1)

# These define 2.0's calls in the program, where they come before libdat2's.
add_executable(conformance_dat1 alike.cpp translated.cpp)
target_link_libraries(conformance_dat1 PRIVATE conformance_cases dat1_caller Boost::headers)
