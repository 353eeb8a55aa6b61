# Gathers the headers in which the libraries declare their settings, also of providers that are not built.
# Every layer may include them, so they hold nothing but declarations.

# HEADER, or HEADER:READER for one that defines declared_settings::READER.
set(settings_headers
  dat/settings.hpp:kRegistry
  dapl/transport/settings.hpp
  dapl/providers/ibverbs/settings.hpp
  dapl/providers/rdmacm/settings.hpp:kCma
  dapl/providers/ibverbs/cm/scm_settings.hpp:kScm
  dapl/providers/ibverbs/cm/ucm_settings.hpp:kUcm
  dapl/providers/soft/settings.hpp:kSoft
  dapl/providers/ignored_settings.hpp:kNobody)

function(opendat_gather_settings target)
  set(view ${PROJECT_BINARY_DIR}/layers/${target})
  set(includes "")
  set(readers "")
  foreach(line IN LISTS ARGN)
    string(REPLACE ":" ";" fields ${line})
    list(POP_FRONT fields header)
    list(APPEND readers ${fields})
    string(APPEND includes "#include \"${header}\"\n")
    cmake_path(GET header PARENT_PATH folder)
    file(MAKE_DIRECTORY ${view}/${folder})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${header} ${view}/${header} SYMBOLIC)
  endforeach()
  list(JOIN readers ", " readers)
  file(CONFIGURE OUTPUT ${view}/settings_readers.hpp CONTENT [[
#pragma once
${includes}
namespace declared_settings {
inline constexpr Reader kReaders[] = {${readers}};
}
]])
  add_library(${target} INTERFACE)
  target_include_directories(${target} INTERFACE ${view})
endfunction()

opendat_gather_settings(declared_settings ${settings_headers})
