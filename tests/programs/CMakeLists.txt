# Tests of dtest, dtestx and dapltest. `run` holds the cases.

add_library(corrupt MODULE corrupt.c)
target_link_libraries(corrupt PRIVATE dat2_headers ${CMAKE_DL_LIBS})
set_target_properties(corrupt PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_subdirectory(${PROJECT_SOURCE_DIR}/examples examples)

add_test(NAME programs.mistakes COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/mistakes ${PROJECT_BINARY_DIR})
