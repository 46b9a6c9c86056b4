#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace vlm::loaders {

/// The file name of one part of a split GGUF: STEM-00002-of-00005.gguf.
struct SplitName {
  std::string stem;
  int number = 0;  ///< From 1.
  int count = 0;

  static std::optional<SplitName> parse(std::string_view file_name);
  std::string name_of_part(int part) const;
};

}  // namespace vlm::loaders
