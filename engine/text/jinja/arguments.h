#pragma once

#include <array>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/text/jinja/value.h"

namespace vlm::text::jinja {

/// What a function, filter, test or macro is called with.
class Arguments {
 public:
  std::string_view callee;  ///< For errors.
  std::vector<Value> positional;
  std::vector<std::pair<std::string_view, Value>> named;

  /// The argument for each of `parameters`, or null. Throws if an argument fits none of them.
  std::vector<const Value*> match(std::span<const std::string_view> parameters) const;

  /// The same for a function of ours: `auto [a, b] = arguments.bind({{"a"}, {"b", 1.0}})`.
  struct Parameter {
    std::string_view name;
    Value fallback = Undefined{std::string(name)};
  };
  template <std::size_t Count>
  std::array<Value, Count> bind(const Parameter (&parameters)[Count]) const {
    std::array<std::string_view, Count> names;
    for (std::size_t index = 0; index < Count; ++index) names[index] = parameters[index].name;
    const std::vector<const Value*> given = match(names);
    std::array<Value, Count> values;
    for (std::size_t index = 0; index < Count; ++index) {
      values[index] = given[index] != nullptr ? *given[index] : parameters[index].fallback;
    }
    return values;
  }

  void expect_none() const { match({}); }
};

/// A filter or method: something done to a subject.
using Operation = Value (*)(const Value& subject, const Arguments& arguments);

/// The entry of a table of pairs that has this name, or null.
template <class Table>
auto find_named(const Table& table, std::string_view name) -> decltype(std::begin(table)->second) {
  for (const auto& [key, entry] : table) {
    if (key == name) return entry;
  }
  return nullptr;
}

}  // namespace vlm::text::jinja
