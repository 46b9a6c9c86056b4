#pragma once

#include <string>
#include <string_view>

namespace vlm::cli {

std::string_view trim(std::string_view text);
std::string ascii_lower(std::string_view text);
/// "1 page", "2 pages"
std::string count_of(std::size_t count, std::string_view noun);

/// Whether it is UTF-8 with no zero byte, which UTF-16 and binary files are full of.
bool is_text(std::string_view bytes);

/// Spells each byte that is not UTF-8 as \xNN, so that unlike names stay unlike.
std::string escape_invalid(std::string_view bytes);

/// Also spells out the control characters that a terminal would obey, but for newline and tab.
/// Carriage returns are dropped.
std::string escape_controls(std::string_view bytes);

}  // namespace vlm::cli
