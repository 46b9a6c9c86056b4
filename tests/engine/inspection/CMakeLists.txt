vlm_add_test(inspection SOURCES c_client.c inspection_test.cpp USES vlm vlm_tiny_model)
set_source_files_properties(c_client.c PROPERTIES COMPILE_OPTIONS -pedantic-errors)
set_target_properties(test-inspection PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
