#pragma once

#include <filesystem>

namespace vlm::bench {

/// Prints how the times in two of Google Benchmark's JSON files differ, and whether that is more
/// than the spread of their repetitions explains.
void compare(const std::filesystem::path& before, const std::filesystem::path& after);

}  // namespace vlm::bench
