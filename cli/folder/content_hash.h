#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "cli/support/file.h"

namespace vlm::cli {

/// 16 hexadecimal digits that depend on every byte of the file. It guards against edits and not
/// against forgery, so it can be as fast as the disk. `on_read` is told the size of each piece.
std::string hash_content(const File& file, const std::function<void(std::size_t)>& on_read = {});

}  // namespace vlm::cli
