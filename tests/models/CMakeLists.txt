add_subdirectory(layers)
