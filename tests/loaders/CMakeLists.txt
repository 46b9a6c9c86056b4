add_subdirectory(image)
add_subdirectory(quantized)

vlm_add_test(loaders SOURCES containers_test.cpp store_test.cpp USES vlm_loaders)
