#pragma once

#include <string>
#include <string_view>

namespace vlm::text {

/// How a vocabulary spells text.
enum class Alphabet {
  /// GPT-2's: each byte is a printable character, such as Ġ for a space.
  Bytes,
  /// SentencePiece's: characters stand for themselves, ▁ for a space, and <0x0A> for a byte.
  Characters,
};

inline constexpr std::string_view kSpaceMarker = "▁";

/// Appends the spelling of the token that stands for `byte` alone.
void spell_byte(Alphabet alphabet, char byte, std::string& spelling);

/// Appends the bytes that `spelling` stands for.
void unspell(Alphabet alphabet, std::string_view spelling, std::string& bytes);

}  // namespace vlm::text
