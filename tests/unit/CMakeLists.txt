add_subdirectory(iwarp)
