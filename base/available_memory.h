#pragma once

#include <filesystem>

#include "base/integers.h"

namespace vlm {

/// The bytes that this process could still use without swapping, on this machine and within its
/// container's limit. Cached files count as free, even those that the process has mapped. It is
/// read from a file system rooted at `root`, and is huge if that tells nothing.
Index available_memory(const std::filesystem::path& root = "/");

}  // namespace vlm
