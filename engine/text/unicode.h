#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace vlm::text {

struct Character {
  char32_t code = 0;
  std::size_t size = 0;  ///< In bytes; 0 where there is no valid character.
};

Character first_character(std::string_view bytes);
/// `text` must be UTF-8.
Character last_character(std::string_view text);
void append_character(std::string& text, char32_t code);

inline bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }
inline bool is_ascii(char byte) { return static_cast<unsigned char>(byte) < 0x80; }

/// Unicode's White_Space property.
bool is_white_space(char32_t code);

/// The size of the longest start, or end, of `text` whose characters all satisfy `test`.
template <class Test>
std::size_t leading_size(std::string_view text, const Test& test) {
  std::size_t size = 0;
  for (Character next; (next = first_character(text.substr(size))).size > 0 && test(next.code);) {
    size += next.size;
  }
  return size;
}

template <class Test>
std::size_t trailing_size(std::string_view text, const Test& test) {
  std::string_view rest = text;
  for (Character next; (next = last_character(rest)).size > 0 && test(next.code);) {
    rest.remove_suffix(next.size);
  }
  return text.size() - rest.size();
}

bool is_utf8(std::string_view bytes);
/// Throws InvalidArgument, with `what` as the subject of the message.
void require_utf8(std::string_view bytes, std::string_view what);

/// Appends `bytes` to `text` with U+FFFD for each broken character, and returns how many it took.
/// Unless `at_end`, it leaves a last character that more bytes could complete.
std::size_t decode_utf8(std::string_view bytes, bool at_end, std::string& text);

/// Normalization form C.
std::string to_nfc(std::string_view text);

}  // namespace vlm::text
