# Settings that every target of the project shares. None reaches a parent project.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# A parent's choice of these would merge files that must be compiled apart, or scan them for Qt.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
set(CMAKE_UNITY_BUILD OFF)
set(CMAKE_AUTOMOC OFF)
set(CMAKE_AUTOUIC OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# Kernels unroll and vectorize by hand, so -O3 would only lengthen the build.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

# Fused multiply-adds are written out where they are wanted: image plans must round as their
# references do, and a row's sums must not depend on how its loop was compiled.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off)
if(VLM_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()

# vlm_add_module(NAME SOURCES ... [USES ...] [PRIVATE_USES ...])
# An internal static library, vlm_NAME, whose headers are named from the project's root.
function(vlm_add_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;PRIVATE_USES")
  add_library(vlm_${name} STATIC ${arg_SOURCES})
  set_property(GLOBAL APPEND PROPERTY VLM_MODULES vlm_${name})
  target_include_directories(vlm_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(vlm_${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE_USES})
endfunction()
