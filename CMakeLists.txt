cmake_minimum_required(VERSION 3.25)
project(vlm VERSION 0.1.0 DESCRIPTION "Vision-language models on the CPU" LANGUAGES C CXX)

option(VLM_BUILD_PROGRAMS "Build vlm-run" ${PROJECT_IS_TOP_LEVEL})
option(VLM_BUILD_TESTS "Build the C++ tests" OFF)
option(VLM_BUILD_BENCHMARKS "Build vlm-bench" OFF)
option(VLM_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

include(cmake/targets.cmake)
include(third_party/dependencies.cmake)

# Each folder may use only those before it.
add_subdirectory(base)
add_subdirectory(kernels)
add_subdirectory(loaders)
add_subdirectory(models)
add_subdirectory(engine)

if(VLM_BUILD_PROGRAMS)
  add_subdirectory(cli)
endif()
if(VLM_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(VLM_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
