#include "engine/text/alphabet.h"

#include <array>
#include <charconv>

#include <fmt/core.h>

#include "engine/text/unicode.h"

namespace vlm::text {
namespace {

/// Latin-1's visible characters stand for themselves; the other bytes follow from U+0100.
constexpr auto kCharacterOfByte = [] {
  std::array<char32_t, 256> characters{};
  char32_t spare = 0x100;
  for (char32_t byte = 0; byte < characters.size(); ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    characters[byte] = visible ? byte : spare++;
  }
  return characters;
}();

constexpr auto kByteOfCharacter = [] {
  std::array<int, kCharacterOfByte[0xAD] + 1> bytes{};
  bytes.fill(-1);
  for (int byte = 0; byte < 256; ++byte) bytes[kCharacterOfByte[byte]] = byte;
  return bytes;
}();

void unspell_bytes(std::string_view spelling, std::string& bytes) {
  const std::size_t start = bytes.size();
  for (std::string_view rest = spelling; !rest.empty();) {
    const auto [code, size] = first_character(rest);
    if (size == 0 || code >= kByteOfCharacter.size() || kByteOfCharacter[code] < 0) {
      bytes.replace(start, std::string::npos, spelling);  // Not in this alphabet, so literal.
      return;
    }
    bytes += static_cast<char>(kByteOfCharacter[code]);
    rest.remove_prefix(size);
  }
}

void unspell_characters(std::string_view spelling, std::string& bytes) {
  if (spelling.size() == 6 && spelling.starts_with("<0x") && spelling.ends_with('>')) {
    unsigned char byte = 0;
    if (std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr == &spelling[5]) {
      bytes += static_cast<char>(byte);
      return;
    }
  }
  while (!spelling.empty()) {
    const bool space = spelling.starts_with(kSpaceMarker);
    bytes += space ? ' ' : spelling.front();
    spelling.remove_prefix(space ? kSpaceMarker.size() : 1);
  }
}

}  // namespace

void spell_byte(Alphabet alphabet, char byte, std::string& spelling) {
  const auto value = static_cast<unsigned char>(byte);
  if (alphabet == Alphabet::Bytes) {
    append_character(spelling, kCharacterOfByte[value]);
  } else {
    spelling += fmt::format("<0x{:02X}>", value);
  }
}

void unspell(Alphabet alphabet, std::string_view spelling, std::string& bytes) {
  if (alphabet == Alphabet::Bytes) {
    unspell_bytes(spelling, bytes);
  } else {
    unspell_characters(spelling, bytes);
  }
}

}  // namespace vlm::text
