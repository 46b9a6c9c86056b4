cmake_minimum_required(VERSION 3.25)
project(window-test LANGUAGES CXX)

find_package(Qt6 REQUIRED COMPONENTS Test Widgets)
add_subdirectory(${EXAMPLE} example)

add_executable(window-test window_test.cpp)
set_target_properties(window-test PROPERTIES AUTOMOC ON)
target_link_libraries(window-test PRIVATE picture-chat-window Qt6::Test)
