add_subdirectory(text)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "^(c_api.cpp|inspection/|text/)")
vlm_add_module(engine
  SOURCES ${sources}
  USES vlm_base vlm_image vlm_kernels vlm_loaders vlm_models vlm_text
  PRIVATE_USES nlohmann_json::nlohmann_json)
target_include_directories(vlm_engine
  PUBLIC ${PROJECT_SOURCE_DIR}/include
  PRIVATE ${vlm_xxhash_INCLUDE_DIRS})

add_library(vlm SHARED c_api.cpp)
add_library(vlm::vlm ALIAS vlm)
target_include_directories(vlm PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_definitions(vlm PRIVATE VLM_VERSION="${PROJECT_VERSION}")
target_link_libraries(vlm PRIVATE vlm_engine)
# nodelete: OpenMP's threads may still be in this code, or in libgomp's, when a host unloads it.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(vlm PRIVATE
  LINKER:--version-script=${exports} LINKER:-z,nodelete LINKER:--no-undefined)
set_target_properties(vlm PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${exports})

add_subdirectory(inspection)
