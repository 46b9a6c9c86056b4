vlm_add_module(kernels
  SOURCES
    attention/attention.cpp attention/pages.cpp
    formats/gather.cpp formats/strip.cpp
    image/resample.cpp
    matmul/matmul.cpp matmul/panels.cpp matmul/stream.cpp
    compute.cpp table.cpp team.cpp
  USES vlm_base
  PRIVATE_USES OpenMP::OpenMP_CXX)

# These are compiled once for each ISA.
set(simd_sources
  attention/gather.simd.cpp attention/rows.simd.cpp
  elementwise/elementwise.simd.cpp
  image/resample.simd.cpp
  matmul/pack_floats.simd.cpp matmul/pack_int8.simd.cpp matmul/panel.simd.cpp
  matmul/stream.simd.cpp
  probes.simd.cpp table.simd.cpp)

# vlm_add_isa(NAME LANES FLAGS...). table.cpp says when each may run.
function(vlm_add_isa name lanes)
  set_property(GLOBAL APPEND PROPERTY VLM_ISAS ${name})
  string(REPLACE "-" "_" name ${name})
  add_library(vlm_isa_${name} OBJECT ${simd_sources})
  target_include_directories(vlm_isa_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(vlm_isa_${name} PRIVATE VLM_ISA=${name} VLM_LANES=${lanes})
  # Optimized in every build type: shared inline functions must be inlined, or the linker could
  # hand this ISA's copy of one to code that runs everywhere.
  target_compile_options(vlm_isa_${name} PRIVATE -O2 -fno-math-errno ${ARGN})
  target_sources(vlm_kernels PRIVATE $<TARGET_OBJECTS:vlm_isa_${name}>)
endfunction()

vlm_add_isa(portable 4)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c)
  # GCC 12's own AVX-512 headers read undefined values on purpose, and then warn of it.
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni
             -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  vlm_add_isa(avx2 8 ${avx2} -mtune=skylake)
  vlm_add_isa(avxvnni 8 ${avx2} -mavxvnni -mtune=skylake)
  vlm_add_isa(avx512-vnni 16 ${avx512} -mtune=icelake-server)
  vlm_add_isa(avx512-bf16 16 ${avx512} -mavx512bf16 -mtune=icelake-server)
endif()
