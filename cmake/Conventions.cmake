# How every target of this project is compiled, linked and laid out.

option(OPENDAT_WERROR "Treat compiler warnings as errors" OFF)
set(OPENDAT_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# The build tree has the shape of an install, so providers sit beside libdat2 in both.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
file(RELATIVE_PATH libdir_from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(CMAKE_INSTALL_RPATH "$ORIGIN/${libdir_from_bindir}")

add_compile_options(-Wall -Wextra -Wconversion -ffunction-sections -fdata-sections
                    $<$<BOOL:${OPENDAT_WERROR}>:-Werror>)
# For C++, Clang's -Wconversion includes this warning and GCC's does not.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-sign-conversion>)
if(OPENDAT_SANITIZE)
  add_compile_options(-fsanitize=${OPENDAT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${OPENDAT_SANITIZE})
endif()

# Lets `target` and what links to it include the current folder's headers by their path from the
# project's root. The root itself is on no include path, so an include against the layers fails.
function(opendat_export_headers target)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(view ${PROJECT_BINARY_DIR}/layers/${target})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${view}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${folder} SYMBOLIC)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL INTERFACE_LIBRARY)
    target_include_directories(${target} INTERFACE ${view})
  else()
    target_include_directories(${target} PUBLIC ${view})
  endif()
endfunction()

# opendat_add_layer(target source...): one folder's code, as a static library.
function(opendat_add_layer target)
  add_library(${target} STATIC ${ARGN})
  opendat_export_headers(${target})
endfunction()

# opendat_add_library(target version_script source...): lib<target>.so.2, loadable into any program.
# It carries its own hidden C++ runtime, because old programs bring an older one.
function(opendat_add_library target version_script)
  add_library(${target} SHARED ${ARGN})
  cmake_path(ABSOLUTE_PATH version_script)
  set_target_properties(${target} PROPERTIES
    VERSION 2.0.0 SOVERSION 2 INSTALL_RPATH "$ORIGIN" LINK_DEPENDS ${version_script})
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${version_script},--gc-sections,--as-needed,-z,nodelete)
  # Before glibc 2.34, the C++ runtime's locks do nothing in a library that is loaded before libpthread.
  target_link_options(${target} PRIVATE LINKER:--push-state,--no-as-needed,-lpthread,--pop-state)
  if(NOT OPENDAT_SANITIZE)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc LINKER:--no-undefined)
  endif()
  install(TARGETS ${target} LIBRARY COMPONENT runtime NAMELINK_COMPONENT runtime)
endfunction()
