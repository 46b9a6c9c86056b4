#include "cli/input/typed_paths.h"

#include <fcntl.h>
#include <unistd.h>

#include <charconv>
#include <climits>
#include <cstdlib>
#include <filesystem>

#include "cli/input/document.h"
#include "cli/support/text.h"

namespace vlm::cli {
namespace {

bool is_space(char letter) { return trim({&letter, 1}).empty(); }

std::string decode_percents(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    auto byte = static_cast<unsigned char>(text[at]);
    if (byte == '%' && at + 2 < text.size()) {
      at = std::from_chars(&text[at + 1], &text[at + 1] + 2, byte, 16).ptr - text.data() - 1;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

std::string expand(std::string_view word) {
  constexpr std::string_view kScheme = "file://";
  if (word.starts_with(kScheme)) return decode_percents(word.substr(kScheme.size()));
  const char* home = std::getenv("HOME");
  if (word.starts_with("~/") && home != nullptr) return home + std::string(word.substr(1));
  return std::string(word);
}

struct Word {
  std::string path;
  std::size_t typed_size;
};

/// The word at the start of `text`, as a shell would read it.
Word read_word(std::string_view text) {
  text = text.substr(0, PATH_MAX);  // An apostrophe in prose opens a quote that never closes.
  std::string word;
  char quote = '\0';
  std::size_t at = 0;
  for (; at < text.size() && (quote != '\0' || !is_space(text[at])); ++at) {
    const char letter = text[at];
    if (letter == '\\' && quote != '\'' && at + 1 < text.size()) {
      word += text[++at];
    } else if (quote == '\0' && (letter == '\'' || letter == '"')) {
      quote = letter;
    } else if (letter == quote) {
      quote = '\0';
    } else {
      word += letter;
    }
  }
  return {expand(word), at};
}

bool is_file(const std::string& path) {
  std::error_code error;
  return std::filesystem::is_regular_file(path, error);
}

/// A bare name does not count: "cat" may be a file, but it is more likely a word.
bool is_picture_path(const std::string& path) {
  return path.find('/') != std::string::npos && is_file(path) && access(path.c_str(), R_OK) == 0 &&
         Document(File(path, O_RDONLY)).is_recognized();
}

}  // namespace

std::vector<std::string> split_paths(std::string_view text) {
  text = trim(text);
  if (std::string whole = expand(text); is_file(whole)) return {whole};
  std::vector<std::string> paths;
  while (!text.empty()) {
    const Word word = read_word(text);
    paths.push_back(word.path);
    text = trim(text.substr(word.typed_size));
  }
  return paths;
}

TextWithPaths extract_picture_paths(std::string_view text) {
  if (std::string whole = expand(trim(text)); is_picture_path(whole)) return {"", {whole}};
  TextWithPaths result;
  while (!text.empty()) {
    if (result.text.empty() || is_space(result.text.back())) {
      if (const Word word = read_word(text); is_picture_path(word.path)) {
        result.paths.push_back(word.path);
        text.remove_prefix(word.typed_size);
        if (text.starts_with(' ')) text.remove_prefix(1);
        continue;
      }
    }
    result.text += text.front();
    text.remove_prefix(1);
  }
  result.text = std::string(trim(result.text));
  return result;
}

}  // namespace vlm::cli
