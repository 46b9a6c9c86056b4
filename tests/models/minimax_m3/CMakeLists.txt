# For pytest
add_executable(probe-minimax probe.cpp)
target_link_libraries(probe-minimax PRIVATE vlm_models)
set_target_properties(probe-minimax PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
