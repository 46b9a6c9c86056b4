#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace vlm::loaders {

/// How a tool compares an entry of its list with a module's name.
enum class Matching : std::uint8_t {
  Name,               ///< MLX.
  Transformers,       ///< A suffix, or a regular expression from the start up to a dot or the end.
  Substring,          ///< AutoAWQ.
  NameOrMarkedRegex,  ///< compressed-tensors: "re:" marks a regular expression from the start.
  Regex,              ///< GPTQModel: from the start.
  Wildcard,           ///< ModelOpt: as in a shell.
};

/// The modules that a config says were left unquantized.
struct SkipList {
  Matching matching = Matching::Name;
  std::vector<std::string> entries;

  /// Throws BadModel for an entry that should be a regular expression and is not.
  bool matches(std::string_view module) const;
};

}  // namespace vlm::loaders
