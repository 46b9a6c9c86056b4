# Nothing here is hot, and it halves the time that CLI11 and the JSON library take to compile.
add_compile_options($<$<CONFIG:Release>:-O1>)

# What the programs and the Python package share.
vlm_add_module(cli
  SOURCES
    model.cpp
    flags/flags.cpp flags/generation_flags.cpp flags/model_flags.cpp
    folder/content_hash.cpp folder/scan.cpp
    hub/cache.cpp hub/client.cpp hub/download.cpp
    input/document.cpp input/pdf.cpp input/picture.cpp input/prompt_file.cpp
    support/console.cpp support/digest.cpp support/file.cpp support/http.cpp support/interrupt.cpp
    support/program.cpp support/progress_bar.cpp support/subprocess.cpp support/text.cpp
  USES vlm::vlm fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE_USES
    vlm_loaders  # For hub/ alone, which shares the cache's layout with the library.
    CLI11::CLI11 OpenSSL::Crypto PkgConfig::vlm_utf8proc ${CMAKE_DL_LIBS})
# libcurl is loaded on first use, so only its headers are needed here.
target_include_directories(vlm_cli PRIVATE ${CURL_INCLUDE_DIRS} PUBLIC ${vlm_xxhash_INCLUDE_DIRS})

add_executable(vlm-run
  answer_json.cpp conversation.cpp main.cpp options.cpp question.cpp reply.cpp
  chat/chat.cpp chat/line_editor.cpp
  folder/caption.cpp folder/csv.cpp folder/fingerprint.cpp folder/folder_run.cpp
  folder/journal.cpp folder/table.cpp
  input/typed_paths.cpp)
target_link_libraries(vlm-run PRIVATE vlm_cli PkgConfig::edit)

add_subdirectory(inspect)
add_subdirectory(serve)
