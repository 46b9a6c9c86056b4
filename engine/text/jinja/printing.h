#pragma once

#include <optional>

#include "engine/text/jinja/value.h"

namespace vlm::text::jinja {

/// Python's str(), except that what is undefined is empty.
PromptText to_text(const Value& value);

/// The options of Python's json.dumps().
struct JsonStyle {
  bool ascii_only = false;
  bool sorted_keys = false;
  std::optional<PromptText> indent;
  PromptText item_separator{", "};
  PromptText key_separator{": "};
};

PromptText to_json(const Value& value, const JsonStyle& style);

}  // namespace vlm::text::jinja
