target_sources(vlm PRIVATE c_api.cpp inspection.cpp metadata_json.cpp quantization_config.cpp)
target_link_libraries(vlm PRIVATE nlohmann_json::nlohmann_json)
