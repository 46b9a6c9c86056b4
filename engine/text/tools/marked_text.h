#pragma once

#include <string>
#include <string_view>

#include "base/integers.h"

// A model's writing, with each special token between two bytes that UTF-8 never uses. A search for
// a marked tag then finds the token, and not text that merely spells it.

namespace vlm::text {

class Tokenizer;

void append_marked(const Tokenizer& tokenizer, TokenId token, std::string& marked);

/// `markup` with the special tokens in it marked.
std::string mark(const Tokenizer& tokenizer, std::string_view markup);

/// Without the marks, and as UTF-8.
std::string unmark(std::string_view marked);

/// The bytes that an answer would show: without the marks or any control token.
void append_shown(std::string_view marked, std::string& bytes);

inline constexpr std::string_view kBlanks = " \t\r\n";

inline std::string_view trim_blanks(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(kBlanks) + 1);
  return text.substr(text.empty() ? 0 : text.find_first_not_of(kBlanks));
}

}  // namespace vlm::text
