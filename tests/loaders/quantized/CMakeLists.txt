add_executable(probe-weights probe.cpp)
target_link_libraries(probe-weights PRIVATE vlm_kernels vlm_loaders)
set_target_properties(probe-weights PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
