add_subdirectory(drafters)
add_subdirectory(dspark)
add_subdirectory(glm5/vision)
add_subdirectory(layers)
add_subdirectory(minimax_m3)

vlm_add_test(models
  SOURCES load_test.cpp minicpm_v_test.cpp plan_test.cpp small_minicpm.cpp
  USES vlm_models)

# For pytest
foreach(probe roles tower views)
  add_executable(probe-${probe} probe_${probe}.cpp)
  target_link_libraries(probe-${probe} PRIVATE vlm_models)
  set_target_properties(probe-${probe} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()
add_executable(probe-questions probe_questions.cpp)
target_link_libraries(probe-questions PRIVATE vlm nlohmann_json::nlohmann_json)
set_target_properties(probe-questions PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
