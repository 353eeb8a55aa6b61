# Makes the target opendat_openssl, if there is an OpenSSL that the TLS module can hold and hide.
#
# A shared one will not do: a program's own copy could take its symbols, or share its settings. Nor
# will FindOpenSSL, whose cache and targets a project that includes this one may have filled.

set(OPENDAT_TLS AUTO CACHE STRING "Build the module that DAPL_SOFT_KEY_FILE needs: ON, OFF, or AUTO if it can be")
set_property(CACHE OPENDAT_TLS PROPERTY STRINGS AUTO ON OFF)
include(CheckCSourceCompiles)

# Sets `obstacle` if it fails.
function(opendat_find_static_openssl obstacle)
  pkg_check_modules(OPENDAT_LIBSSL QUIET libssl>=3.0)
  if(NOT OPENDAT_LIBSSL_FOUND)
    set(${obstacle} "pkg-config finds no libssl of version 3.0 or later" PARENT_SCOPE)
    return()
  endif()
  set(archives ${OPENDAT_LIBSSL_LIBDIR}/libssl.a ${OPENDAT_LIBSSL_LIBDIR}/libcrypto.a)
  if(NOT EXISTS ${OPENDAT_LIBSSL_LIBDIR}/libssl.a)
    unset(OPENDAT_LIBSSL_FOUND CACHE) # so that the next run looks again
    set(${obstacle} "${OPENDAT_LIBSSL_LIBDIR} has no libssl.a" PARENT_SCOPE)
    return()
  endif()

  set(others ${OPENDAT_LIBSSL_STATIC_LIBRARIES})
  list(REMOVE_ITEM others ssl crypto)
  set(CMAKE_REQUIRED_INCLUDES ${OPENDAT_LIBSSL_INCLUDE_DIRS})
  set(CMAKE_REQUIRED_LIBRARIES ${archives} ${others} Threads::Threads)
  set(CMAKE_REQUIRED_FLAGS -fPIC)
  set(CMAKE_REQUIRED_LINK_OPTIONS -shared -Wl,--no-undefined,--exclude-libs=ALL)
  check_c_source_compiles("#include <openssl/ssl.h>\nint main(void) { return !SSL_CTX_new(TLS_method()); }"
    OPENDAT_LIBSSL_LINKS)
  if(NOT OPENDAT_LIBSSL_LINKS)
    unset(OPENDAT_LIBSSL_LINKS CACHE)
    list(JOIN others ", " others)
    set(${obstacle} "${OPENDAT_LIBSSL_LIBDIR}/libssl.a does not link into a shared library, for which it \
needs -fPIC and these libraries: ${others}" PARENT_SCOPE)
    return()
  endif()

  add_library(opendat_openssl INTERFACE)
  target_include_directories(opendat_openssl SYSTEM INTERFACE ${CMAKE_REQUIRED_INCLUDES})
  target_link_libraries(opendat_openssl INTERFACE ${CMAKE_REQUIRED_LIBRARIES})
endfunction()

if(OPENDAT_TLS)
  set(obstacle "")
  opendat_find_static_openssl(obstacle)
  set(remedy "Install a static OpenSSL, as docs/install.md says, or choose -DOPENDAT_TLS=OFF.")
  if(obstacle AND OPENDAT_TLS STREQUAL AUTO)
    message(WARNING "Skipping the TLS module, so DAPL_SOFT_KEY_FILE will be refused: ${obstacle}. ${remedy}")
  elseif(obstacle)
    message(FATAL_ERROR "The TLS module cannot be built: ${obstacle}. ${remedy}")
  endif()
endif()
