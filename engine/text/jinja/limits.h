#pragma once

#include <cstddef>

// A template comes with the model, so it is as untrusted as the rest of the file.

namespace vlm::text::jinja {

constexpr std::size_t kLongestTemplate = std::size_t{1} << 20;

/// Of brackets and blocks in the source, and of lists and dicts in a value.
constexpr int kDeepestNesting = 64;
/// Of operations within operations, macro calls included.
constexpr int kDeepestEvaluation = 400;

/// A step is one operation, or kBytesPerStep bytes that an operation reads or makes.
constexpr std::size_t kMostSteps = 20'000'000;
constexpr std::size_t kBytesPerStep = 64;

/// Of a list or dict with all that it holds. Text has PromptText's limit.
constexpr std::size_t kLargestValue = std::size_t{128} << 20;
/// Jinja's sandbox has this limit too.
constexpr std::size_t kLongestRange = 100'000;

}  // namespace vlm::text::jinja
