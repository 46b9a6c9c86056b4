vlm_add_module(test_main SOURCES support/main.cpp USES Catch2::Catch2)

# vlm_add_test(NAME SOURCES ... USES ...): a Catch2 program, test-NAME, that CTest runs.
function(vlm_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(test-${name} ${arg_SOURCES})
  target_link_libraries(test-${name} PRIVATE vlm_test_main ${arg_USES})
  set_target_properties(test-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND test-${name})
endfunction()

add_subdirectory(base)
add_subdirectory(kernels)
add_subdirectory(loaders)
add_subdirectory(models)
add_subdirectory(engine)
add_subdirectory(cli)
