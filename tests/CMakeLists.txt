vlm_add_module(test_main SOURCES support/main.cpp USES Catch2::Catch2)

# vlm_add_test_program(NAME SOURCES ... USES ...): a Catch2 program, test-NAME.
function(vlm_add_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(test-${name} ${arg_SOURCES})
  target_link_libraries(test-${name} PRIVATE vlm_test_main ${arg_USES})
  set_target_properties(test-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

# The same, for CTest to run once.
function(vlm_add_test name)
  vlm_add_test_program(${name} ${ARGN})
  add_test(NAME ${name} COMMAND test-${name})
endfunction()

# The same, once for each ISA. One that the CPU lacks shows as skipped.
set(skip_status 77)
function(vlm_add_isa_test name)
  vlm_add_test_program(${name} ${ARGN})
  get_property(isas GLOBAL PROPERTY VLM_ISAS)
  foreach(isa IN LISTS isas)
    add_test(NAME ${name}-${isa} COMMAND test-${name})
    set_tests_properties(${name}-${isa} PROPERTIES
      ENVIRONMENT VLM_ISA=${isa} SKIP_RETURN_CODE ${skip_status})
  endforeach()
endfunction()

add_subdirectory(base)
add_subdirectory(kernels)
add_subdirectory(loaders)
add_subdirectory(models)
add_subdirectory(engine)
add_subdirectory(cli)
