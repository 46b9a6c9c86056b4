#include "cli/folder/csv.h"

#include <algorithm>
#include <array>

namespace vlm::cli {
namespace {

/// Some spreadsheets take the full-width signs for the ordinary ones.
constexpr std::array<std::string_view, 11> kFormulaStarts = {"=",  "+",  "-",  "@",  "\t", "\r",
                                                             "\n", "＝", "＋", "－", "＠"};

/// Apostrophes are looked past, so that defusing can be undone.
bool is_formula(std::string_view text) {
  const bool is_negative_number =
      text.size() > 1 && text[0] == '-' &&
      text.find_first_not_of("0123456789.", 1) == std::string_view::npos;
  if (is_negative_number) return false;
  text.remove_prefix(std::min(text.find_first_not_of(" '"), text.size()));
  return std::ranges::any_of(kFormulaStarts, [&](auto start) { return text.starts_with(start); });
}

}  // namespace

std::string join_csv(std::span<const std::string> cells) {
  std::string line;
  for (const std::string& cell : cells) {
    // An import may be set to split at semicolons and tabs as well.
    const bool is_quoted = cell.find_first_of(",;\t\"\r\n") != std::string::npos;
    if (is_quoted) line += '"';
    for (const char byte : cell) {
      if (byte == '"') line += '"';
      line += byte == '\0' ? "\\0" : std::string_view(&byte, 1);
    }
    line += is_quoted ? "\"," : ",";
  }
  line.back() = '\r';
  return line;
}

std::vector<std::string> split_csv(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  std::vector<std::string> cells(1);
  bool is_quoted = false;
  char previous = '\0';
  for (const char byte : line) {
    if (byte == '"') {
      is_quoted = !is_quoted;
      if (is_quoted && previous == '"') cells.back() += '"';
    } else if (byte == ',' && !is_quoted) {
      cells.emplace_back();
    } else {
      cells.back() += byte;
    }
    previous = byte;
  }
  return cells;
}

std::string defuse(std::string_view text) {
  return (is_formula(text) ? "'" : "") + std::string(text);
}

std::string_view undo_defuse(std::string_view cell) {
  return cell.starts_with('\'') && is_formula(cell.substr(1)) ? cell.substr(1) : cell;
}

}  // namespace vlm::cli
