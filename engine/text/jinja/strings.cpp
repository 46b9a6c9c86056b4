#include "engine/text/jinja/strings.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "engine/text/jinja/errors.h"
#include "engine/text/unicode.h"

namespace vlm::text::jinja {
namespace {

enum class Case { Lower, Upper, Title };

bool is_cased(char32_t code) {
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return category == UTF8PROC_CATEGORY_LU || category == UTF8PROC_CATEGORY_LL ||
         category == UTF8PROC_CATEGORY_LT;
}

void append_lower(std::string_view text, std::size_t at, char32_t code, std::string& out) {
  if (code == U'İ') {
    out += "i\u0307";
  } else if (code == U'Σ' && is_cased(last_character(text.substr(0, at)).code) &&
             !is_cased(first_character(text.substr(at + std::string_view("Σ").size())).code)) {
    out += "ς";
  } else {
    append_character(out, utf8proc_tolower(static_cast<utf8proc_int32_t>(code)));
  }
}

/// A small letter that folds to several, such as ß, has several for its capital.
void append_capital(char32_t code, Case wanted, std::string& out) {
  const auto letter = static_cast<utf8proc_int32_t>(code);
  std::array<utf8proc_int32_t, 4> parts{};
  auto count =
      utf8proc_decompose_char(letter, parts.data(), parts.size(), UTF8PROC_CASEFOLD, nullptr);
  if (count == 1 || utf8proc_category(letter) == UTF8PROC_CATEGORY_LU) {
    parts[0] = letter;
    count = 1;
  }
  for (int index = 0; index < count; ++index) {
    const utf8proc_int32_t part = parts[index];
    const utf8proc_int32_t in_title = index == 0 ? utf8proc_totitle(part) : part;
    append_character(out, wanted == Case::Upper ? utf8proc_toupper(part) : in_title);
  }
}

constexpr char32_t kStartOfText = 0x110000;

/// `case_after` is given the character before each.
PromptText recase(const PromptText& text, FunctionRef<Case(char32_t)> case_after) {
  return text.rewritten([&](char32_t code, std::size_t at, std::string& out) {
    const Case wanted =
        case_after(at == 0 ? kStartOfText : last_character(text.view().substr(0, at)).code);
    if (wanted == Case::Lower) {
      append_lower(text.view(), at, code, out);
    } else {
      append_capital(code, wanted, out);
    }
  });
}

}  // namespace

bool is_python_space(char32_t code) {
  return is_white_space(code) || (code >= 0x1C && code <= 0x1F);
}

std::int64_t character_count(std::string_view text) {
  return std::ssize(text) - std::ranges::count_if(text, is_continuation);
}

std::vector<std::size_t> character_bounds(std::string_view text) {
  std::vector<std::size_t> bounds;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!is_continuation(text[at])) bounds.push_back(at);
  }
  bounds.push_back(text.size());
  return bounds;
}

PromptText strip(const PromptText& text, const Value& characters, Side side) {
  const auto is_stripped = [&](char32_t code) {
    if (characters.is<None>()) return is_python_space(code);
    std::string character;
    append_character(character, code);
    return characters.text().view().find(character) != std::string_view::npos;
  };
  const std::size_t left = side == Side::Right ? 0 : leading_size(text.view(), is_stripped);
  const std::size_t right = side == Side::Left ? 0 : trailing_size(text.view(), is_stripped);
  return text.slice(left, text.size() - right);
}

Value split(const PromptText& text, const Value& separator, std::int64_t most) {
  const std::string_view bytes = text.view();
  std::vector<Value> parts;
  Extent extent;
  const auto add = [&](std::size_t begin, std::size_t end) {
    extent.include(parts.emplace_back(text.slice(begin, end)));
  };
  std::size_t at = 0;
  if (separator.is<None>()) {
    const auto is_visible = [](char32_t code) { return !is_python_space(code); };
    while ((at += leading_size(bytes.substr(at), is_python_space)) < bytes.size()) {
      const bool is_rest = std::ssize(parts) == most;
      const std::size_t end =
          is_rest ? bytes.size() : at + leading_size(bytes.substr(at), is_visible);
      add(std::exchange(at, end), end);
    }
    return Value::list(std::move(parts));
  }
  const std::string_view wanted = separator.text().view();
  if (wanted.empty()) fail(ErrorCode::BadModel, "split() has an empty separator");
  for (std::size_t end = 0;
       std::ssize(parts) != most && (end = text.find(wanted, at)) != PromptText::npos;
       at = end + wanted.size()) {
    add(at, end);
  }
  add(at, bytes.size());
  return Value::list(std::move(parts));
}

PromptText join(const std::vector<Value>& strings, const PromptText& separator) {
  PromptText text;
  for (const Value& string : strings) {
    if (&string != &strings.front()) text.append(separator);
    text.append(string.text());
  }
  return text;
}

PromptText replace(const PromptText& text, std::string_view from, const PromptText& to,
                   std::int64_t most) {
  if (from.empty()) unsupported("replacing the empty string");
  return text.replaced(from, to, most < 0 ? PromptText::npos : most);
}

PromptText to_upper(const PromptText& text) {
  return recase(text, [](char32_t) { return Case::Upper; });
}

PromptText to_lower(const PromptText& text) {
  return recase(text, [](char32_t) { return Case::Lower; });
}

PromptText capitalize(const PromptText& text) {
  return recase(text,
                [](char32_t before) { return before == kStartOfText ? Case::Title : Case::Lower; });
}

PromptText to_title(const PromptText& text, WordStart word_start) {
  return recase(text, [&](char32_t before) {
    if (word_start == WordStart::AfterNonLetter)
      return is_cased(before) ? Case::Lower : Case::Title;
    const bool starts = before == kStartOfText || is_python_space(before) ||
                        std::u32string_view(U"-({[<").find(before) != std::u32string_view::npos;
    return starts ? Case::Upper : Case::Lower;
  });
}

}  // namespace vlm::text::jinja
