vlm_add_module(base
  SOURCES cpu.cpp mapped_file.cpp memory.cpp
  USES fmt::fmt Threads::Threads)
