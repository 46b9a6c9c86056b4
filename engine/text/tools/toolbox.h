#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/text/jinja/value.h"

namespace vlm::text {

/// What a tool's name may hold. None of it ends a name in any form of call.
inline constexpr std::string_view kToolNameCharacters =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-./:";

struct Tool {
  std::string name;
  jinja::Value parameters;  ///< A JSON Schema.
  bool is_strict = false;   ///< Its arguments are promised to fit.

  /// The schema as text, for an object whatever it says.
  std::string arguments_schema() const;
};

/// The tools that a request offers.
class Toolbox {
 public:
  Toolbox() = default;
  /// Reads OpenAI's array of tools, and refuses one that is malformed.
  explicit Toolbox(std::string_view json);

  std::span<const Tool> tools() const { return tools_; }
  bool empty() const { return tools_.empty(); }
  const Tool* find(std::string_view name) const;

  /// For the chat template: the array as it was given, or None if it is empty.
  jinja::Value value() const { return empty() ? jinja::None() : value_; }

 private:
  jinja::Value value_;
  std::vector<Tool> tools_;
};

}  // namespace vlm::text
