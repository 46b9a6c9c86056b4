#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/text/jinja/value.h"

// Several forms of call write 7 and "7" alike, so the tool's schema must tell them apart.

namespace vlm::text {

/// What a schema says of the value at one place in a call's arguments.
class ValueTypes {
 public:
  /// For the arguments as a whole.
  explicit ValueTypes(const jinja::Value& schema);

  ValueTypes of_property(std::string_view key) const;
  ValueTypes of_items() const;

  /// `type` is "string", "number", "boolean", "null", "array" or "object".
  bool allows(std::string_view type) const;

 private:
  ValueTypes(jinja::Value root, std::vector<jinja::Value> schemas);

  jinja::Value root_;
  std::vector<jinja::Value> schemas_;  ///< With all that they refer to or choose among.
};

/// `text` must be UTF-8.
std::string json_string(std::string_view text);

/// What the text means as JSON, if it is that or Python's True, False or None. Otherwise a string.
std::string json_literal(std::string_view text);

/// The same, but a string wherever `types` allow that and not the literal.
std::string json_value(std::string_view text, const ValueTypes& types);

/// Adds to the text of a JSON object or array, which stays whole.
void add_item(std::string& container, std::string_view item);
void add_member(std::string& object, std::string_view key, std::string_view value);

}  // namespace vlm::text
