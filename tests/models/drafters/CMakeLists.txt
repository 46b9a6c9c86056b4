# For pytest
add_executable(probe-drafts probe.cpp)
target_link_libraries(probe-drafts PRIVATE vlm_models)
set_target_properties(probe-drafts PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
