vlm_add_test(base SOURCES cpu_test.cpp memory_test.cpp USES vlm_base)
