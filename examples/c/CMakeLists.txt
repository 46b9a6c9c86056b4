cmake_minimum_required(VERSION 3.25)
project(ask LANGUAGES C)

if(NOT TARGET vlm::vlm)
  find_package(vlm 0.1 REQUIRED)
endif()

add_executable(ask ask.c)
target_link_libraries(ask PRIVATE vlm::vlm)
