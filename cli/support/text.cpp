#include "cli/support/text.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>

namespace vlm::cli {
namespace {

/// Calls `visit(code, bytes)` for each character. A byte that is not UTF-8 has a negative code.
template <class Visit>
void for_each_character(std::string_view text, const Visit& visit) {
  while (!text.empty()) {
    utf8proc_int32_t code = -1;
    const auto read = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                       std::ssize(text), &code);
    const std::size_t size = std::max<utf8proc_ssize_t>(read, 1);
    visit(code, text.substr(0, size));
    text.remove_prefix(size);
  }
}

std::string spell(unsigned char value) { return fmt::format("\\x{:02x}", value); }

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string ascii_lower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

bool is_text(std::string_view bytes) {
  bool valid = true;
  for_each_character(bytes, [&](int code, std::string_view) { valid = valid && code > 0; });
  return valid;
}

std::string escape_invalid(std::string_view bytes) {
  std::string text;
  for_each_character(bytes, [&](int code, std::string_view character) {
    text += code < 0 ? spell(character[0]) : character;
  });
  return text;
}

std::string escape_controls(std::string_view bytes) {
  std::string text;
  for_each_character(escape_invalid(bytes), [&](int code, std::string_view character) {
    if (code == '\r') return;
    const bool obeyed =
        utf8proc_category(code) == UTF8PROC_CATEGORY_CC && code != '\n' && code != '\t';
    text += obeyed ? spell(code) : character;
  });
  return text;
}

}  // namespace vlm::cli
