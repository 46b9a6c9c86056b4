# `cpack` makes a tarball and a Debian package of all that `cmake --install` gives.

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_VENDOR "the vlm authors")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR})
set(CPACK_PACKAGE_DESCRIPTION
  "A C library, a command line and an OpenAI-compatible server that answer\nquestions about pictures.")
string(TOLOWER vlm-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}
  CPACK_PACKAGE_FILE_NAME)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
if(VLM_BUILD_PROGRAMS)
  # dpkg-shlibdeps cannot see a library that is loaded on first use, or a program that is run.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS libcurl4)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, poppler-utils")
endif()

include(CPack)
