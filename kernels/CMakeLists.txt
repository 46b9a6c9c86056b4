vlm_add_module(kernels
  SOURCES
    attention/attention.cpp attention/blocks.cpp attention/gathering.cpp attention/pages.cpp
    attention/selection.cpp attention/store.cpp
    delta_rule/delta_rule.cpp
    formats/gather.cpp formats/regroup.cpp formats/strip.cpp formats/weights.cpp
    image/resample.cpp
    matmul/matmul.cpp matmul/panels.cpp matmul/stream.cpp
    bandwidth.cpp compute.cpp table.cpp team.cpp
  USES vlm_base
  PRIVATE_USES OpenMP::OpenMP_CXX)

# Files named *.simd.cpp are compiled for each ISA. One that only adds ways to multiply tiles takes
# the second list's kernels from its base.
set(tile_sources
  attention/gather.simd.cpp attention/rows.simd.cpp attention/stage.simd.cpp
  matmul/pack_floats.simd.cpp matmul/pack_int8.simd.cpp matmul/panel.simd.cpp
  probes.simd.cpp table.simd.cpp)
set(base_sources
  delta_rule/delta_rule.simd.cpp hyper_connection/hyper_connection.simd.cpp
  formats/decode.simd.cpp formats/scales.simd.cpp
  formats/stage_blocks.simd.cpp formats/stage_fields.simd.cpp
  matmul/row_by_blocks.simd.cpp matmul/row_by_fields.simd.cpp matmul/stream_awq.simd.cpp
  elementwise/elementwise.simd.cpp image/resample.simd.cpp matmul/stream.simd.cpp)

# vlm_add_isa(NAME LANES [BASE isa] [FLAGS ...]). table.cpp says when each may run.
function(vlm_add_isa name lanes)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "BASE" "FLAGS")
  set_property(GLOBAL APPEND PROPERTY VLM_ISAS ${name})
  string(REPLACE "-" "_" id ${name})
  add_library(vlm_isa_${id} OBJECT ${tile_sources})
  if(NOT arg_BASE)
    target_sources(vlm_isa_${id} PRIVATE ${base_sources})
    set(arg_BASE ${name})
  endif()
  string(REPLACE "-" "_" base_id ${arg_BASE})
  target_include_directories(vlm_isa_${id} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(vlm_isa_${id} PRIVATE
    VLM_ISA=${id} VLM_BASE_ISA=${base_id} VLM_LANES=${lanes})
  # Optimized in every build type: shared inline functions must be inlined, or the linker could
  # hand this ISA's copy of one to code that runs everywhere.
  target_compile_options(vlm_isa_${id} PRIVATE -O2 -fno-math-errno ${arg_FLAGS})
  target_sources(vlm_kernels PRIVATE $<TARGET_OBJECTS:vlm_isa_${id}>)
endfunction()

# The families of VLM_ISAS that this processor has. table.cpp learns of each as VLM_HAS_<FAMILY>.
set(x86_families avx2 avxvnni avx512 amx)
foreach(family IN LISTS VLM_ISAS)
  if(NOT family MATCHES "^(all|portable|neon)$" AND NOT family IN_LIST x86_families)
    message(FATAL_ERROR
      "VLM_ISAS has '${family}': give all, or a list of portable;${x86_families};neon")
  endif()
endforeach()
set(families)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(families ${x86_families})
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(families neon)
endif()
foreach(family IN LISTS families)
  string(TOUPPER VLM_HAS_${family} has)
  if("all" IN_LIST VLM_ISAS OR family IN_LIST VLM_ISAS)
    set(${has} ON)
    set_property(SOURCE table.cpp APPEND PROPERTY COMPILE_DEFINITIONS ${has})
  endif()
endforeach()

set(avx2 -mavx2 -mfma -mf16c -mtune=skylake)
# GCC 12's own AVX-512 headers read undefined values on purpose, and then warn of it.
set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni
           -mtune=icelake-server
           -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
set(bf16 ${avx512} -mavx512bf16)
# GCC's early scheduling hoists a tile's loads until its sums no longer fit in registers.
set(neon -DVLM_NEON $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)

vlm_add_isa(portable 4)
if(VLM_HAS_AVX2)
  vlm_add_isa(avx2 8 FLAGS ${avx2})
endif()
if(VLM_HAS_AVXVNNI)
  vlm_add_isa(avxvnni 8 FLAGS ${avx2} -mavxvnni)
endif()
if(VLM_HAS_AVX512)
  vlm_add_isa(avx512-vnni 16 FLAGS ${avx512})
  vlm_add_isa(avx512-bf16 16 BASE avx512-vnni FLAGS ${bf16})
endif()
if(VLM_HAS_AMX)
  if(NOT VLM_HAS_AVX512)
    message(FATAL_ERROR "VLM_ISAS has amx, which builds on avx512: add that too")
  endif()
  vlm_add_isa(amx 16 BASE avx512-vnni FLAGS ${bf16} -DVLM_TILES)
  if(VLM_BUILD_TESTS)
    set(emulated -DVLM_TILES -DVLM_EMULATE_TILES)
    vlm_add_isa(emulated-amx-portable 4 BASE portable FLAGS ${emulated})
    vlm_add_isa(emulated-amx-avx512 16 BASE avx512-vnni FLAGS ${bf16} ${emulated})
    set_property(SOURCE table.cpp APPEND PROPERTY COMPILE_DEFINITIONS VLM_EMULATE_TILES)
  endif()
endif()
if(VLM_HAS_NEON)
  vlm_add_isa(neon-plain 4 FLAGS ${neon})
  vlm_add_isa(neon-dotprod 4 FLAGS ${neon} -march=armv8.2-a+dotprod)
  vlm_add_isa(neon-i8mm 4 BASE neon-dotprod FLAGS ${neon} -march=armv8.2-a+dotprod+i8mm)
endif()
