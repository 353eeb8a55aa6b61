add_subdirectory(core)
add_subdirectory(extensions)
add_subdirectory(providers)
