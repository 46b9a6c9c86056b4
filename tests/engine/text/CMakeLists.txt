vlm_add_test(text
  SOURCES
    call_stream_test.cpp chat_prompt_test.cpp output_stream_test.cpp reply_stream_test.cpp
    tokenizer_test.cpp
  USES vlm_text)

add_executable(probe-text probe.cpp)
target_link_libraries(probe-text PRIVATE vlm_text vlm_loaders nlohmann_json::nlohmann_json)
set_target_properties(probe-text PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
