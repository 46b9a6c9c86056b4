vlm_add_test(schema SOURCES constraint_test.cpp USES vlm_engine)

add_executable(probe-schema probe.cpp)
target_link_libraries(probe-schema PRIVATE vlm_engine nlohmann_json::nlohmann_json)
set_target_properties(probe-schema PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
