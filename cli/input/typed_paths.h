#pragma once

#include <string>
#include <string_view>
#include <vector>

// Paths as people type them, and as terminals insert a file that is dragged in: in quotes, with
// backslashes before spaces, or as a file:// URI.
namespace vlm::cli {

/// Reads text that should hold nothing but paths or URLs. One that stands alone may have bare
/// spaces.
std::vector<std::string> split_paths(std::string_view text);

struct TextWithPaths {
  std::string text;  ///< What is left without them.
  std::vector<std::string> paths;
};

/// Picks out the words that are paths of images or PDFs on this machine.
TextWithPaths extract_picture_paths(std::string_view text);

}  // namespace vlm::cli
