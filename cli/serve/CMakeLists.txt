# The page is compiled in, so that the program needs no file beside it.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html)
file(READ page.html page)
configure_file(page.h.in generated/cli/serve/page.h @ONLY)

add_executable(vlm-serve
  access.cpp generation.cpp images.cpp main.cpp metrics.cpp options.cpp service.cpp
  http/exchange.cpp http/listener.cpp http/server.cpp
  openai/field.cpp openai/query.cpp openai/read_messages.cpp openai/read_query.cpp openai/reply.cpp)
target_include_directories(vlm-serve PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(vlm-serve PRIVATE vlm_cli OpenSSL::Crypto PkgConfig::microhttpd)

# Every byte of an image passes through the JSON parser on the way to the first token.
set_source_files_properties(openai/field.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
