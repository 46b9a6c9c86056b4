#pragma once

#include <string>

namespace vlm::cli {

/// Reads a UTF-8 file, or standard input for "-", less what editors add: a byte order mark,
/// carriage returns before newlines and, unless they are to be kept, the final newlines.
std::string read_prompt_file(const std::string& path, bool keep_final_newlines = false);

}  // namespace vlm::cli
