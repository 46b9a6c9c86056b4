#pragma once

#include <memory>
#include <string_view>
#include <vector>

namespace vlm::text {

inline constexpr std::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
inline constexpr std::string_view kDigitPattern = R"(\p{N})";

/// Cuts text into words with a regular expression: its matches, and what lies between them.
class Splitter {
 public:
  explicit Splitter(std::string_view pattern);

  /// Replaces each of `words`, which must be UTF-8, by its parts.
  void split(std::vector<std::string_view>& words) const;

 private:
  std::shared_ptr<const void> code_;  ///< PCRE2's compiled pattern.
};

}  // namespace vlm::text
