#include "engine/text/jinja/arguments.h"

#include <algorithm>

#include "base/error.h"

namespace vlm::text::jinja {

std::vector<const Value*> Arguments::match(std::span<const std::string_view> parameters) const {
  if (positional.size() > parameters.size()) {
    fail(ErrorCode::Unsupported, "'{}' takes at most {} arguments here", callee, parameters.size());
  }
  std::vector<const Value*> values(parameters.size());
  std::ranges::transform(positional, values.begin(), [](const Value& value) { return &value; });
  for (const auto& [name, value] : named) {
    const auto index = std::ranges::find(parameters, name) - parameters.begin();
    if (index == std::ssize(parameters) || values[index] != nullptr) {
      fail(ErrorCode::Unsupported, "'{}' cannot take the argument '{}' here", callee, name);
    }
    values[index] = &value;
  }
  return values;
}

}  // namespace vlm::text::jinja
