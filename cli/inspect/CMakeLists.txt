add_executable(vlm-inspect main.cpp options.cpp report.cpp table.cpp ../support/text.cpp)
target_include_directories(vlm-inspect PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(vlm-inspect PRIVATE
  vlm::vlm CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json PkgConfig::vlm_utf8proc)
target_compile_options(vlm-inspect PRIVATE $<$<CONFIG:Release>:-O1>)
