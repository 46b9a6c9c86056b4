cmake_minimum_required(VERSION 3.25)
project(picture-chat LANGUAGES CXX)

find_package(Qt6 6.2 REQUIRED COMPONENTS Widgets)
if(NOT TARGET vlm::vlm)
  find_package(vlm 0.1 REQUIRED)
endif()

add_library(picture-chat-window STATIC assistant.cpp picture.cpp picture_view.cpp window.cpp)
set_target_properties(picture-chat-window PROPERTIES AUTOMOC ON)
target_compile_features(picture-chat-window PUBLIC cxx_std_20)
target_include_directories(picture-chat-window PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(picture-chat-window PUBLIC Qt6::Widgets vlm::vlm)

add_executable(picture-chat main.cpp)
target_link_libraries(picture-chat PRIVATE picture-chat-window)
