vlm_add_module(base
  SOURCES available_memory.cpp cgroups.cpp cpu.cpp descriptor.cpp direct_reader.cpp
          mapped_file.cpp memory.cpp
  USES fmt::fmt Threads::Threads)
