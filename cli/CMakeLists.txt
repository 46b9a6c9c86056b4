add_executable(vlm-run
  answer_json.cpp conversation.cpp main.cpp model.cpp options.cpp question.cpp reply.cpp
  chat/chat.cpp chat/line_editor.cpp
  folder/caption.cpp folder/content_hash.cpp folder/fingerprint.cpp folder/folder_run.cpp
  folder/journal.cpp folder/scan.cpp
  hub/cache.cpp hub/client.cpp hub/download.cpp
  input/document.cpp input/pdf.cpp input/picture.cpp input/prompt_file.cpp input/typed_paths.cpp
  support/console.cpp support/digest.cpp support/file.cpp support/http.cpp support/interrupt.cpp
  support/progress_bar.cpp support/subprocess.cpp support/text.cpp)

# libcurl is loaded on first use, so only its headers are needed here.
target_include_directories(vlm-run PRIVATE
  ${PROJECT_SOURCE_DIR} ${CURL_INCLUDE_DIRS} ${xxhash_INCLUDE_DIRS})
target_link_libraries(vlm-run PRIVATE
  vlm::vlm
  vlm_loaders  # For hub/ alone, which shares the cache's layout with the library.
  CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json OpenSSL::Crypto PkgConfig::edit
  PkgConfig::utf8proc Threads::Threads ${CMAKE_DL_LIBS})

# Nothing here is hot, and it halves the time that CLI11 and the JSON library take to compile.
target_compile_options(vlm-run PRIVATE $<$<CONFIG:Release>:-O1>)

add_subdirectory(inspect)
