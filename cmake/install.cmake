# Installs three components: runtime, programs and development. Every path in them is relative, so
# the tree can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/vlm)
set(pkgconfig_dir ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
set(generated ${PROJECT_BINARY_DIR}/package)
set(doc_dir ${CMAKE_INSTALL_DATAROOTDIR}/doc/vlm)

# What scripts/build makes.
add_custom_target(vlm_products ALL)
add_dependencies(vlm_products vlm vlm_static)
set(programs)
if(VLM_BUILD_PROGRAMS)
  set(programs vlm-run vlm-inspect vlm-serve)
  add_dependencies(vlm_products ${programs} vlm-bridge)
endif()

# One search path serves the build tree too. CMake would otherwise pad that tree's with empty
# entries, which make the loader look for libraries in the current folder.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(program_path $ORIGIN/${bin_to_lib} $ORIGIN/../lib)
set_property(TARGET ${programs} APPEND PROPERTY INSTALL_RPATH ${program_path})
# An app may ship libvlm's dependencies beside it.
set_property(TARGET vlm APPEND PROPERTY INSTALL_RPATH $ORIGIN)
set_target_properties(vlm ${programs} PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS vlm EXPORT vlm-targets
  LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
# Debian looks for the licence under this name.
install(FILES LICENSE DESTINATION ${doc_dir} RENAME copyright COMPONENT runtime)
vlm_install_notices(DESTINATION ${doc_dir}/licences COMPONENT runtime)

install(TARGETS ${programs} COMPONENT programs)

install(TARGETS vlm_static EXPORT vlm-static-targets
  ARCHIVE COMPONENT development
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/vlm TYPE INCLUDE COMPONENT development)

# find_package(vlm)
list(JOIN vlm_linked_modules " " required_modules)
configure_file(cmake/vlm-config.cmake.in ${generated}/vlm-config.cmake @ONLY)
write_basic_package_version_file(${generated}/vlm-config-version.cmake
  COMPATIBILITY SameMajorVersion)
install(FILES ${generated}/vlm-config.cmake ${generated}/vlm-config-version.cmake
  DESTINATION ${package_dir} COMPONENT development)
foreach(targets vlm-targets vlm-static-targets)
  install(EXPORT ${targets} NAMESPACE vlm:: DESTINATION ${package_dir} COMPONENT development)
endforeach()

# pkg-config. The static library has a file of its own: `-lvlm` would pick the shared one, and
# Requires.private would make that one's users install every dependency's headers.
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
function(vlm_install_pkgconfig name libs requires)
  configure_file(cmake/vlm.pc.in ${generated}/${name}.pc @ONLY)
  install(FILES ${generated}/${name}.pc DESTINATION ${pkgconfig_dir} COMPONENT development)
endfunction()
list(JOIN vlm_runtime_libraries " -l" runtime_flags)
vlm_install_pkgconfig(vlm "-L\${libdir} -lvlm" "")
vlm_install_pkgconfig(vlm-static "\${libdir}/libvlm.a -l${runtime_flags}" "${required_modules}")
