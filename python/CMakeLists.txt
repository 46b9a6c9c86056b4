add_executable(vlm-bridge bridge.cpp)
target_link_libraries(vlm-bridge PRIVATE vlm_cli)
set_target_properties(vlm-bridge PROPERTIES
  INSTALL_RPATH $ORIGIN/../lib BUILD_WITH_INSTALL_RPATH ON)

# What the wheel carries beside the Python files. A wheel cannot hold links, so the library goes
# under the one name that programs ask for.
set(wheel COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS vlm-bridge DESTINATION vlm/native/bin ${wheel})
install(PROGRAMS $<TARGET_FILE:vlm> RENAME $<TARGET_SONAME_FILE_NAME:vlm>
  DESTINATION vlm/native/lib ${wheel})
vlm_install_notices(DESTINATION vlm/native/licences ${wheel})
