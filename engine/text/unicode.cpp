#include "engine/text/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/error.h"

namespace vlm::text {
namespace {

constexpr std::size_t kLongestCharacter = 4;
constexpr char32_t kReplacementCharacter = 0xFFFD;

std::size_t valid_size(std::string_view bytes) {
  return leading_size(bytes, [](char32_t) { return true; });
}

/// Whether `bytes` is a character cut short. The bytes allowed next always include the lowest or
/// the highest continuation byte, so trying those two settles it.
bool is_incomplete(std::string_view bytes) {
  return std::ranges::any_of(std::array{'\x80', '\xBF'}, [&](char filler) {
    std::string completed(bytes);
    completed.resize(kLongestCharacter, filler);
    return first_character(completed).size > bytes.size();
  });
}

int combining_class(utf8proc_int32_t code) { return utf8proc_get_property(code)->combining_class; }

}  // namespace

Character first_character(std::string_view bytes) {
  if (bytes.empty()) return {};
  if (is_ascii(bytes.front())) return {static_cast<char32_t>(bytes.front()), 1};
  utf8proc_int32_t code = 0;
  const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(bytes.data()),
                                     std::ssize(bytes), &code);
  if (size < 0) return {};
  return {static_cast<char32_t>(code), static_cast<std::size_t>(size)};
}

Character last_character(std::string_view text) {
  if (text.empty()) return {};
  std::size_t start = text.size() - 1;
  while (start > 0 && is_continuation(text[start])) --start;
  return first_character(text.substr(start));
}

void append_character(std::string& text, char32_t code) {
  std::array<utf8proc_uint8_t, kLongestCharacter> bytes{};
  const auto size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data());
  text.append(bytes.begin(), bytes.begin() + size);
}

bool is_white_space(char32_t code) {
  if (code < 0x80) return code == ' ' || (code >= '\t' && code <= '\r');
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return code == 0x85 || category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_ZL ||
         category == UTF8PROC_CATEGORY_ZP;
}

bool is_utf8(std::string_view bytes) { return valid_size(bytes) == bytes.size(); }

void require_utf8(std::string_view bytes, std::string_view what) {
  if (const std::size_t valid = valid_size(bytes); valid < bytes.size()) {
    fail(ErrorCode::InvalidArgument,
         "{} is not valid UTF-8 (byte 0x{:02X} at offset {}); convert it to UTF-8", what,
         static_cast<unsigned char>(bytes[valid]), valid);
  }
}

std::size_t decode_utf8(std::string_view bytes, bool at_end, std::string& text) {
  std::string_view rest = bytes;
  while (true) {
    const std::size_t valid = valid_size(rest);
    text += rest.substr(0, valid);
    rest.remove_prefix(valid);
    if (rest.empty() || (!at_end && is_incomplete(rest))) return bytes.size() - rest.size();

    std::size_t broken = 1;
    while (broken < rest.size() && is_incomplete(rest.substr(0, broken + 1))) ++broken;
    append_character(text, kReplacementCharacter);
    rest.remove_prefix(broken);
  }
}

// utf8proc_NFC orders combining marks in quadratic time, so its steps are taken one by one.
std::string to_nfc(std::string_view text) {
  constexpr auto kOptions = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);
  std::vector<utf8proc_int32_t> codes;
  for (Character next; (next = first_character(text)).size > 0; text.remove_prefix(next.size)) {
    std::array<utf8proc_int32_t, 4> parts{};  // No canonical decomposition is longer.
    const auto count = utf8proc_decompose_char(static_cast<utf8proc_int32_t>(next.code),
                                               parts.data(), parts.size(), kOptions, nullptr);
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
  }
  for (auto end = codes.begin(); end != codes.end();) {
    const auto marks = std::find_if(end, codes.end(), combining_class);
    end = std::find_if_not(marks, codes.end(), combining_class);
    std::ranges::stable_sort(marks, end, {}, combining_class);
  }
  codes.resize(utf8proc_normalize_utf32(codes.data(), std::ssize(codes), kOptions));

  std::string composed;
  for (const utf8proc_int32_t code : codes) append_character(composed, code);
  return composed;
}

}  // namespace vlm::text
