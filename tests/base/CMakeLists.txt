vlm_add_test(base
  SOURCES available_memory_test.cpp cpu_test.cpp direct_reader_test.cpp memory_test.cpp
  USES vlm_base)
