# A project of someone else's. With OPENDAT_URL it fetches opendat; otherwise it finds it installed.
cmake_minimum_required(VERSION 3.22)
project(consumer C)

if(OPENDAT_URL)
  include(FetchContent)
  FetchContent_Declare(dat2 GIT_REPOSITORY ${OPENDAT_URL} GIT_TAG ${OPENDAT_COMMIT})
  FetchContent_MakeAvailable(dat2)
else()
  find_package(dat2 2.0 REQUIRED)
endif()

add_executable(dat12 dat12.c)
target_link_libraries(dat12 PRIVATE dat2::dat1)
