cmake_minimum_required(VERSION 3.22)
project(opendat VERSION 0.1.0 DESCRIPTION "DAT/uDAPL 2.0 on RDMA devices and without them" LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL)
  include(CTest)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
endif()

include(GNUInstallDirs)
include(cmake/Conventions.cmake)

find_package(Threads REQUIRED)
find_package(Boost 1.71 REQUIRED)
find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(VERBS IMPORTED_TARGET libibverbs)
pkg_check_modules(RDMACM IMPORTED_TARGET librdmacm)

add_subdirectory(support)
add_subdirectory(dat)
add_subdirectory(tools)
add_subdirectory(tests)
