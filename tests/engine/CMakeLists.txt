add_subdirectory(text)
add_subdirectory(inspection)
add_subdirectory(schema)
add_subdirectory(speculation)

vlm_add_module(tiny_model SOURCES tiny_model.cpp USES vlm_base)

vlm_add_test(engine
  SOURCES cache_test.cpp recurrent_test.cpp row_modes_test.cpp sampler_test.cpp tower_test.cpp
  USES vlm vlm_engine vlm_tiny_model)
vlm_add_test(c-api
  SOURCES failure_test.cpp generate_test.cpp repeatable_test.cpp thinking_test.cpp
    tools_test.cpp writing_test.cpp
  USES vlm vlm_tiny_model)
vlm_add_test(allocation SOURCES allocation_test.cpp USES vlm vlm_tiny_model)

add_executable(c-client c_client.c)
target_link_libraries(c-client PRIVATE vlm)
target_compile_options(c-client PRIVATE -pedantic-errors)
set_target_properties(c-client PROPERTIES
  C_STANDARD 99
  C_EXTENSIONS OFF
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME c-client COMMAND c-client)

add_test(NAME exports
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:vlm>
          -DHEADERS=${PROJECT_SOURCE_DIR}/include/vlm/*.h
          -P ${CMAKE_CURRENT_SOURCE_DIR}/check_exports.cmake)
