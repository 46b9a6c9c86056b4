#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace vlm::engine::schema {

inline constexpr char32_t kLastCharacter = 0x10FFFF;

/// Both ends belong to it.
struct CharacterRange {
  char32_t first;
  char32_t last;
};

/// The syntax tree of a regular expression.
struct Pattern {
  enum class Kind { Character, Sequence, Choice, Repeat, Start, End, Ahead, NotAhead };

  Kind kind = Kind::Sequence;
  std::vector<Pattern> parts;
  std::vector<CharacterRange> ranges;  ///< Of a Character. They may overlap.
  std::int32_t least = 0;              ///< Of a Repeat.
  std::int32_t most = 0;
};

/// Reads ECMA-262 syntax, as JSON Schema prescribes, into a Choice of Sequences. Throws Unsupported
/// for what is malformed, and for back-references, look-behind, word boundaries, Unicode properties
/// and flags.
Pattern parse_pattern(std::string_view source);

}  // namespace vlm::engine::schema
