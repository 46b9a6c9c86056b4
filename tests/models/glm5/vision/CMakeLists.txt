# For pytest
add_executable(probe-glm-vision probe.cpp)
target_link_libraries(probe-glm-vision PRIVATE vlm_models)
set_target_properties(probe-glm-vision PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
