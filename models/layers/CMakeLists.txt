file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
vlm_add_module(layers SOURCES ${sources} USES vlm_kernels)
