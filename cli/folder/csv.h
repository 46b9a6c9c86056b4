#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// RFC 4180. A line here is a whole row, without its last newline.

namespace vlm::cli {

std::string join_csv(std::span<const std::string> cells);
std::vector<std::string> split_csv(std::string_view line);

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
std::string defuse(std::string_view text);
/// The text that defuse() was given.
std::string_view undo_defuse(std::string_view cell);

}  // namespace vlm::cli
