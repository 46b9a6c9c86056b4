#include "engine/schema/string_rule.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <map>
#include <utility>

#include "engine/text/unicode.h"

namespace vlm::engine::schema {
namespace {

constexpr std::string_view kEscapeLetters = "\"\\bfnrt/";
constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t/";

/// The control characters that have no letter.
constexpr std::array<CharacterRange, 3> kNumberedControls = {{{0, 7}, {0xB, 0xB}, {0xE, 0x1F}}};
constexpr CharacterRange kHighSurrogates{0xD800, 0xDBFF};
constexpr CharacterRange kLowSurrogates{0xDC00, 0xDFFF};
constexpr CharacterRange kNoCharacters{1, 0};

bool is_empty(CharacterRange range) { return range.first > range.last; }

CharacterRange overlap(CharacterRange a, CharacterRange b) {
  return {std::max(a.first, b.first), std::min(a.last, b.last)};
}

/// The numbers that begin with `bits` and have `missing` more.
CharacterRange completions(char32_t bits, std::size_t missing) {
  return {bits << missing, ((bits + 1) << missing) - 1};
}

/// The UTF-16 units whose four digits may begin so.
CharacterRange units(std::string_view digits) {
  std::uint32_t bits = 0;
  const char* const end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, bits, 16).ptr != end) return kNoCharacters;
  return completions(bits, 4 * (4 - digits.size()));
}

CharacterRange pairs(CharacterRange high, CharacterRange low) {
  if (is_empty(high) || is_empty(low)) return kNoCharacters;
  const auto join = [](char32_t a, char32_t b) -> char32_t {
    return 0x10000 + ((a - kHighSurrogates.first) << 10) + (b - kLowSurrogates.first);
  };
  return {join(high.first, low.first), join(high.last, low.last)};
}

}  // namespace

Verdict StringRule::read(Cursor& cursor, std::string_view bytes) const {
  if (bytes[0] == '\\') return read_escape(cursor, bytes.substr(1));
  if (!text::is_ascii(bytes[0])) return read_utf8(cursor, bytes);
  return bytes[0] < ' ' ? Verdict::Invalid : take(cursor, bytes[0]);
}

bool StringRule::admits(std::string_view text) const {
  Cursor cursor;
  const auto fits = [&](char32_t code) { return take(cursor, code) == Verdict::Whole; };
  return text::leading_size(text, fits) == text.size() && may_close(cursor);
}

Index StringRule::count(Index enough, Effort& effort) const {
  if (is_free()) return most == 0 ? 1 : enough;
  Index total = 0;
  std::map<Automaton::State, Index> beginnings{{Automaton::kStart, 1}};
  for (std::int32_t length = 0; !beginnings.empty() && total < enough; ++length) {
    std::map<Automaton::State, Index> longer;
    for (const auto& [state, ways] : beginnings) {
      effort.spend(automaton->bands());
      if (may_close({state, length})) total += ways;
      for (Index band = 0; band < automaton->bands(); ++band) {
        const Automaton::State next = automaton->next(state, band);
        if (!can_finish({next, length + 1})) continue;
        longer[next] = std::min(enough, longer[next] + ways * automaton->band_size(band));
      }
    }
    beginnings = std::move(longer);
  }
  return std::min(total, enough);
}

bool StringRule::can_finish(Cursor cursor) const {
  const std::int32_t distance = automaton->distance(cursor.state);
  return distance != Automaton::kNever && distance <= most - cursor.length;
}

bool StringRule::allows_any(Cursor cursor, CharacterRange range) const {
  if (is_empty(range)) return false;
  const Index last = automaton->band_of(range.last);
  for (Index band = automaton->band_of(range.first); band <= last; ++band) {
    if (can_finish({automaton->next(cursor.state, band), cursor.length + 1})) return true;
  }
  return false;
}

Verdict StringRule::take(Cursor& cursor, char32_t code) const {
  cursor = {automaton->next(cursor.state, automaton->band_of(code)), cursor.length + 1};
  return can_finish(cursor) ? Verdict::Whole : Verdict::Invalid;
}

Verdict StringRule::read_utf8(Cursor& cursor, std::string_view bytes) const {
  constexpr std::array<CharacterRange, 3> kBySize = {
      {{0x80, 0x7FF}, {0x800, 0xFFFF}, {0x10000, kLastCharacter}}};
  const auto lead = static_cast<unsigned char>(bytes[0]);
  const std::size_t size = std::countl_one(lead);
  if (size < 2 || size > 4) return Verdict::Invalid;
  char32_t bits = lead & (0x7FU >> size);
  for (const char byte : bytes.substr(1)) {
    if (!text::is_continuation(byte)) return Verdict::Invalid;
    bits = bits << 6 | (byte & 0x3F);
  }
  const CharacterRange range =
      overlap(completions(bits, 6 * (size - bytes.size())), kBySize[size - 2]);
  if (bytes.size() < size || is_empty(range)) return partial_if(allows_any(cursor, range));
  return take(cursor, bits);
}

/// `bytes` follow the backslash.
Verdict StringRule::read_escape(Cursor& cursor, std::string_view bytes) const {
  if (bytes.empty()) {
    if (!is_canonical) return partial_if(allows_any(cursor, {0, kLastCharacter}));
    return partial_if(allows_any(cursor, {0, 0x1F}) || allows_any(cursor, {'"', '"'}) ||
                      allows_any(cursor, {'\\', '\\'}));
  }
  if (bytes[0] == 'u') return read_hexadecimal(cursor, bytes.substr(1));
  const std::size_t letter = kEscapeLetters.find(bytes[0]);
  if (letter == std::string_view::npos || (is_canonical && bytes[0] == '/'))
    return Verdict::Invalid;
  return take(cursor, kEscaped[letter]);
}

/// `digits` follow the \u, and run on into a second escape for a surrogate pair.
Verdict StringRule::read_hexadecimal(Cursor& cursor, std::string_view digits) const {
  const CharacterRange first = units(digits.substr(0, 4));
  if (is_canonical) {
    const auto is_open = [&](CharacterRange controls) {
      return allows_any(cursor, overlap(first, controls));
    };
    const bool is_lower_case = digits.find_first_of("ABCDEF") == std::string_view::npos;
    if (!is_lower_case || std::ranges::none_of(kNumberedControls, is_open)) return Verdict::Invalid;
  }
  const CharacterRange high = overlap(first, kHighSurrogates);
  if (digits.size() < 4) {
    return partial_if(allows_any(cursor, first) || allows_any(cursor, pairs(high, kLowSurrogates)));
  }
  if (is_empty(first)) return Verdict::Invalid;
  if (is_empty(high)) return take(cursor, first.first);

  const std::string_view escape = digits.substr(4, 2);
  if (!std::string_view("\\u").starts_with(escape)) return Verdict::Invalid;
  const std::string_view second = digits.substr(4 + escape.size());
  const CharacterRange range = pairs(high, overlap(units(second), kLowSurrogates));
  if (second.size() < 4 || is_empty(range)) return partial_if(allows_any(cursor, range));
  return take(cursor, range.first);
}

}  // namespace vlm::engine::schema
