add_subdirectory(preload)
