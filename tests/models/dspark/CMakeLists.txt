# For pytest
add_executable(probe-dspark probe.cpp)
target_link_libraries(probe-dspark PRIVATE vlm_models)
add_executable(probe-acceptance probe_acceptance.cpp)
target_link_libraries(probe-acceptance PRIVATE vlm)
set_target_properties(probe-dspark probe-acceptance PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
