#include "engine/schema/pattern.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <tuple>
#include <utility>

#include "engine/schema/limits.h"
#include "engine/text/unicode.h"

namespace vlm::engine::schema {
namespace {

using Kind = Pattern::Kind;
using Ranges = std::vector<CharacterRange>;

Ranges one(char32_t code) { return {{code, code}}; }
bool is_one(const Ranges& ranges) {
  return ranges.size() == 1 && ranges[0].first == ranges[0].last;
}
Ranges digits() { return {{'0', '9'}}; }
Ranges word_characters() { return {{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}}; }
Ranges line_ends() { return {{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}; }
Ranges spaces() {
  return {{'\t', '\r'},     {' ', ' '},       {0xA0, 0xA0},     {0x1680, 0x1680}, {0x2000, 0x200A},
          {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F}, {0x3000, 0x3000}, {0xFEFF, 0xFEFF}};
}

Ranges all_but(Ranges ranges) {
  std::ranges::sort(ranges, {}, &CharacterRange::first);
  Ranges others;
  char32_t next = 0;
  for (const auto& [first, last] : ranges) {
    if (first > next) others.push_back({next, first - 1});
    next = std::max<char32_t>(next, last + 1);
  }
  if (next <= kLastCharacter) others.push_back({next, kLastCharacter});
  return others;
}

Pattern wrap(Kind kind, Pattern part) {
  Pattern whole{kind};
  whole.parts.push_back(std::move(part));
  return whole;
}

Pattern character(Ranges ranges) { return {Kind::Character, {}, std::move(ranges)}; }

class Parser {
 public:
  explicit Parser(std::string_view source) : rest_(source) {}

  Pattern whole() {
    Pattern pattern = choice(0);
    if (!rest_.empty()) refuse("a ) that closes nothing");
    return pattern;
  }

 private:
  [[noreturn]] static void refuse(std::string_view what) {
    fail(ErrorCode::Unsupported, "has {}", what);
  }

  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  char32_t take_character() {
    const text::Character next = text::first_character(rest_);
    if (next.size == 0) refuse("an unfinished class or escape");
    rest_.remove_prefix(next.size);
    return next.code;
  }

  std::optional<std::uint32_t> take_number(int base, std::size_t most_digits) {
    const char* const end = rest_.data() + std::min(most_digits, rest_.size());
    std::uint32_t value = 0;
    const auto [stop, error] = std::from_chars(rest_.data(), end, value, base);
    if (stop == rest_.data()) return std::nullopt;
    rest_.remove_prefix(stop - rest_.data());
    return error == std::errc() ? value : UINT32_MAX;
  }

  Pattern choice(int depth) {
    if (depth > kDeepestSchema) refuse(fmt::format("groups over {} deep", kDeepestSchema));
    Pattern pattern = wrap(Kind::Choice, sequence(depth));
    while (take("|")) pattern.parts.push_back(sequence(depth));
    return pattern;
  }

  Pattern sequence(int depth) {
    Pattern pattern;
    while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')') {
      Pattern part = atom(depth);
      if (const auto counts = quantifier()) {
        take("?");  // A lazy repeat matches the same strings.
        part = wrap(Kind::Repeat, std::move(part));
        std::tie(part.least, part.most) = *counts;
      }
      pattern.parts.push_back(std::move(part));
    }
    return pattern;
  }

  std::optional<std::pair<std::int32_t, std::int32_t>> quantifier() {
    if (take("*")) return {{0, kUnbounded}};
    if (take("+")) return {{1, kUnbounded}};
    if (take("?")) return {{0, 1}};
    const std::string_view before = rest_;
    if (!take("{")) return std::nullopt;
    const auto least = take_number(10, rest_.size());
    const auto most = take(",") ? take_number(10, rest_.size()) : least;
    if (!take("}") || (!least && !most)) {
      rest_ = before;  // An ordinary brace.
      return std::nullopt;
    }
    if (!least) refuse("{,n}, which must be written {0,n}");
    if (most && most < least) refuse("a repeat whose bounds are reversed");
    if (most.value_or(*least) > kMostPatternStates) {
      refuse(fmt::format("a repeat of over {}", kMostPatternStates));
    }
    return {{*least, most.value_or(kUnbounded)}};
  }

  Pattern atom(int depth) {
    if (quantifier()) refuse("a repeat of nothing");
    if (take("^")) return {Kind::Start};
    if (take("$")) return {Kind::End};
    if (take(".")) return character(all_but(line_ends()));
    if (take("[")) return character(bracketed());
    if (take("(")) return group(depth + 1);
    return character(take("\\") ? escape() : one(take_character()));
  }

  Pattern group(int depth) {
    Kind kind = Kind::Sequence;
    if (take("?=")) {
      kind = Kind::Ahead;
    } else if (take("?!")) {
      kind = Kind::NotAhead;
    } else if (take("?<=") || take("?<!")) {
      refuse("a look-behind, which is not enforced");
    } else if (take("?<") || take("?P<")) {
      while (take_character() != '>') {
      }
    } else if (take("?") && !take(":")) {
      refuse("flags or a special group, which are not enforced");
    }
    Pattern pattern = wrap(kind, choice(depth));
    if (!take(")")) refuse("a ( that is never closed");
    return pattern;
  }

  Ranges bracketed() {
    const bool is_negated = take("^");
    const auto member = [&] {
      if (take("\\b")) return one('\b');
      if (take("[:")) refuse("a POSIX class, which is not enforced");
      return take("\\") ? escape() : one(take_character());
    };
    Ranges ranges;
    while (!take("]")) {
      Ranges next = member();
      if (is_one(next) && !rest_.starts_with("-]") && take("-")) {
        const Ranges last = member();
        if (!is_one(last) || last[0].last < next[0].first) refuse("a range with a wrong end");
        next[0].last = last[0].last;
      }
      ranges.insert(ranges.end(), next.begin(), next.end());
    }
    return is_negated ? all_but(ranges) : ranges;
  }

  Ranges escape() {
    const char32_t code = take_character();
    switch (code) {
      case 'd': return digits();
      case 'D': return all_but(digits());
      case 'w': return word_characters();
      case 'W': return all_but(word_characters());
      case 's': return spaces();
      case 'S': return all_but(spaces());
      case 't': return one('\t');
      case 'n': return one('\n');
      case 'v': return one('\v');
      case 'f': return one('\f');
      case 'r': return one('\r');
      case 'x': return one(hexadecimal(2));
      case 'u': return one(hexadecimal(4));
      default: break;
    }
    const auto holds_code = [&](CharacterRange range) {
      return range.first <= code && code <= range.last;
    };
    if (code != '_' && std::ranges::any_of(word_characters(), holds_code)) {
      refuse(fmt::format("\\{}, which is not enforced", static_cast<char>(code)));
    }
    return one(code);
  }

  char32_t hexadecimal(std::size_t digit_count) {
    const bool is_braced = take("{");
    const std::size_t size = rest_.size();
    const auto code = take_number(16, is_braced ? size : digit_count);
    const bool is_whole = is_braced ? take("}") : size - rest_.size() == digit_count;
    if (!code || !is_whole || *code > kLastCharacter) refuse("a malformed \\x or \\u");
    if (*code >= 0xD800 && *code <= 0xDFFF) refuse("a surrogate: write the character itself");
    return *code;
  }

  std::string_view rest_;
};

}  // namespace

Pattern parse_pattern(std::string_view source) { return Parser(source).whole(); }

}  // namespace vlm::engine::schema
