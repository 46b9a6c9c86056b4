#include "engine/text/tools/typed_values.h"

#include <algorithm>
#include <utility>

#include "engine/text/jinja/json.h"
#include "engine/text/jinja/printing.h"
#include "engine/text/tools/marked_text.h"

namespace vlm::text {
namespace {

using jinja::member;
using jinja::Value;

/// It ends a schema that refers to itself.
constexpr std::size_t kMostAlternatives = 256;

/// A list's items, or else the value alone if it is there.
std::vector<Value> listed(const Value& value) {
  if (value.if_list() != nullptr) return value.items();
  return value.is<jinja::Undefined>() ? std::vector<Value>() : std::vector{value};
}

/// Follows a reference such as "#/$defs/Point".
Value resolve(Value root, std::string_view path) {
  for (std::size_t slash = 0; (slash = path.find('/')) != std::string_view::npos;) {
    path.remove_prefix(slash + 1);
    root = member(root, path.substr(0, path.find('/')));
  }
  return root;
}

std::string_view type_of(std::string_view json) {
  switch (json.front()) {
    case '"': return "string";
    case '[': return "array";
    case '{': return "object";
    case 't':
    case 'f': return "boolean";
    case 'n': return "null";
    default: return "number";
  }
}

bool schema_allows(const Value& schema, std::string_view type) {
  const auto is_named = [&](const Value& name) {
    return name == Value(PromptText(type)) || (type == "number" && name == Value("integer"));
  };
  const auto is_example = [&](const Value& value) {
    return type_of(jinja::to_json(value, {}).view()) == type;
  };
  const Value constant = member(schema, "const");
  return std::ranges::any_of(listed(member(schema, "type")), is_named) ||
         std::ranges::any_of(listed(member(schema, "enum")), is_example) ||
         (!constant.is<jinja::Undefined>() && is_example(constant));
}

}  // namespace

ValueTypes::ValueTypes(const Value& schema) : ValueTypes(schema, {schema}) {}

ValueTypes::ValueTypes(Value root, std::vector<Value> schemas)
    : root_(std::move(root)), schemas_(std::move(schemas)) {
  for (std::size_t at = 0; at < schemas_.size() && schemas_.size() < kMostAlternatives; ++at) {
    const Value schema = schemas_[at];
    if (const Value reference = member(schema, "$ref"); reference.if_string() != nullptr) {
      schemas_.push_back(resolve(root_, reference.text().view()));
    }
    for (const std::string_view keyword : {"anyOf", "oneOf", "allOf"}) {
      std::ranges::move(listed(member(schema, keyword)), std::back_inserter(schemas_));
    }
  }
}

ValueTypes ValueTypes::of_property(std::string_view key) const {
  std::vector<Value> found;
  for (const Value& schema : schemas_) {
    Value property = member(member(schema, "properties"), key);
    if (property.if_dict() == nullptr) property = member(schema, "additionalProperties");
    if (property.if_dict() != nullptr) found.push_back(std::move(property));
  }
  return {root_, std::move(found)};
}

ValueTypes ValueTypes::of_items() const {
  std::vector<Value> found;
  for (const Value& schema : schemas_) {
    for (const std::string_view keyword : {"items", "prefixItems"}) {
      std::ranges::move(listed(member(schema, keyword)), std::back_inserter(found));
    }
  }
  return {root_, std::move(found)};
}

bool ValueTypes::allows(std::string_view type) const {
  return std::ranges::any_of(schemas_,
                             [&](const Value& schema) { return schema_allows(schema, type); });
}

std::string json_string(std::string_view text) {
  return std::string(jinja::to_json(PromptText(text), {}).view());
}

std::string json_literal(std::string_view text) {
  const std::string_view trimmed = trim_blanks(text);
  if (trimmed == "True") return "true";
  if (trimmed == "False") return "false";
  if (trimmed == "None") return "null";
  return jinja::is_json(trimmed) ? std::string(trimmed) : json_string(text);
}

std::string json_value(std::string_view text, const ValueTypes& types) {
  std::string literal = json_literal(text);
  const std::string_view type = type_of(literal);
  // No form puts quotes around a string, so any are part of it.
  const bool is_string = type == "string" || (types.allows("string") && !types.allows(type));
  return is_string ? json_string(text) : literal;
}

void add_item(std::string& container, std::string_view item) {
  if (container.size() > 2) container.insert(container.size() - 1, ", ");
  container.insert(container.size() - 1, item);
}

void add_member(std::string& object, std::string_view key, std::string_view value) {
  add_item(object, json_string(key).append(": ").append(value));
}

}  // namespace vlm::text
