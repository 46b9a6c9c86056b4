#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "engine/text/jinja/value.h"

// Python's string operations. Each keeps track of the bytes that a user wrote.

namespace vlm::text::jinja {

bool is_python_space(char32_t code);

std::int64_t character_count(std::string_view text);
/// The offset of each character, then the size.
std::vector<std::size_t> character_bounds(std::string_view text);

enum class Side { Left, Right, Both };
/// `characters` is a string, or none for white space.
PromptText strip(const PromptText& text, const Value& characters, Side side);

/// `separator` is a string, or none for runs of white space. A negative `most` is no limit.
Value split(const PromptText& text, const Value& separator, std::int64_t most);
PromptText join(const std::vector<Value>& strings, const PromptText& separator);
PromptText replace(const PromptText& text, std::string_view from, const PromptText& to,
                   std::int64_t most);

PromptText to_upper(const PromptText& text);
PromptText to_lower(const PromptText& text);
PromptText capitalize(const PromptText& text);

/// Where words start differs between Python's str.title() and Jinja's filter.
enum class WordStart { AfterNonLetter, AfterSpaceOrBracket };
PromptText to_title(const PromptText& text, WordStart word_start);

}  // namespace vlm::text::jinja
