add_subdirectory(layers)

# Sources are found, not listed, so that a new family is one folder and one line in the registry.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "^layers/")
vlm_add_module(models SOURCES ${sources} USES vlm_base vlm_image vlm_layers vlm_loaders)
