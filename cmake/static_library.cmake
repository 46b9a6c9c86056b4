# libvlm.a: the shared library's code as one object, whose only global symbols are vlm_*.

set(object ${PROJECT_BINARY_DIR}/vlm.o)
get_property(modules GLOBAL PROPERTY VLM_MODULES)
list(TRANSFORM modules REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)

# Inline functions must leave their COMDAT groups, or an app's linker would discard ours in favour
# of its own copies, which our local references cannot reach.
add_custom_command(OUTPUT ${object}
  COMMAND ${CMAKE_CXX_COMPILER} -r -nostdlib -fuse-ld=bfd -Wl,--force-group-allocation -o ${object}
          $<TARGET_OBJECTS:vlm> -Wl,--start-group ${archives} -Wl,--end-group
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DOBJCOPY=${CMAKE_OBJCOPY} -DOBJECT=${object}
          -P ${CMAKE_CURRENT_LIST_DIR}/localize.cmake
  DEPENDS vlm ${CMAKE_CURRENT_LIST_DIR}/localize.cmake
  COMMENT "Merging libvlm into one object"
  COMMAND_EXPAND_LISTS VERBATIM)

add_library(vlm_static STATIC EXCLUDE_FROM_ALL ${object})
add_library(vlm::static ALIAS vlm_static)
set_target_properties(vlm_static PROPERTIES
  OUTPUT_NAME vlm
  EXPORT_NAME static
  LINKER_LANGUAGE C
  ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
target_include_directories(vlm_static INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

# Named here, so that a project in plain C can link it.
set(vlm_runtime_libraries ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_ITEM vlm_runtime_libraries ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
list(PREPEND vlm_runtime_libraries ${OpenMP_CXX_LIB_NAMES})
target_link_libraries(vlm_static PRIVATE
  "$<BUILD_INTERFACE:${vlm_linked_targets}>"
  $<INSTALL_INTERFACE:PkgConfig::vlm_dependencies>
  ${vlm_runtime_libraries})
