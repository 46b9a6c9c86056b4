# Each example is a project of its own, to copy. They are built here too, so that they stay checked.

add_subdirectory(c)

find_package(Qt6 QUIET COMPONENTS Widgets)
if(Qt6_FOUND)
  add_subdirectory(qt)
else()
  message(STATUS "Qt 6 was not found, so the desktop example is left out")
endif()
