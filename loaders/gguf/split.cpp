#include "loaders/gguf/split.h"

#include <fmt/core.h>

#include <charconv>

namespace vlm::loaders {

std::optional<SplitName> SplitName::parse(std::string_view file_name) {
  constexpr std::string_view kEnding = "-00000-of-00000.gguf";
  if (file_name.size() < kEnding.size()) return std::nullopt;
  SplitName split{std::string(file_name.substr(0, file_name.size() - kEnding.size()))};
  const char* ending = file_name.data() + split.stem.size();
  std::from_chars(ending + 1, ending + 6, split.number);
  std::from_chars(ending + 10, ending + 15, split.count);
  if (split.number < 1 || split.number > split.count) return std::nullopt;
  if (split.name_of_part(split.number) != file_name) return std::nullopt;
  return split;
}

std::string SplitName::name_of_part(int part) const {
  return fmt::format("{}-{:05}-of-{:05}.gguf", stem, part, count);
}

}  // namespace vlm::loaders
