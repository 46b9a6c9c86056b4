vlm_add_test(image SOURCES image_test.cpp USES vlm_image)

add_executable(probe-image probe.cpp)
target_link_libraries(probe-image PRIVATE vlm_image)
set_target_properties(probe-image PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
