add_subdirectory(image)

vlm_add_test(loaders SOURCES containers_test.cpp store_test.cpp USES vlm_loaders)
