cmake_minimum_required(VERSION 3.25)
project(static LANGUAGES C)

find_package(vlm 0.1 REQUIRED COMPONENTS static)
add_executable(ask ask.c)
target_link_libraries(ask PRIVATE vlm::static)
