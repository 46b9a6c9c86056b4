#include "engine/schema/document.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <functional>

#include "engine/schema/limits.h"

namespace vlm::engine::schema {
namespace {

using Names = std::initializer_list<std::string_view>;

bool is_among(std::string_view name, Names names) { return std::ranges::count(names, name) > 0; }

bool is_annotation(std::string_view keyword) {
  return keyword.starts_with("x-") ||
         is_among(keyword,
                  {"$schema", "$comment", "$defs", "definitions", "title", "description", "default",
                   "example", "examples", "deprecated", "readOnly", "writeOnly", "discriminator",
                   "contentEncoding", "contentMediaType", "contentSchema"});
}

bool is_schema(const Json& value) { return value.is_object() || value.is_boolean(); }

bool is_type(const Json& value) {
  return value.is_string() &&
         is_among(value.get_ref<const std::string&>(),
                  {"null", "boolean", "integer", "number", "string", "array", "object"});
}

bool is_count(const Json& value) {
  return value.is_number() && value >= 0 && std::trunc(value.get<double>()) == value.get<double>();
}

template <class Test>
bool is_list_of(const Json& value, const Test& test) {
  return value.is_array() && std::all_of(value.begin(), value.end(), test);
}

/// Keywords that are enforced, by what they hold.
struct Form {
  Names keywords;
  std::string_view description;
  bool (*fits)(const Json&);
};

const std::array<Form, 11> kForms = {{
    {{"const"}, "", [](const Json&) { return true; }},
    {{"enum"}, "an array", [](const Json& value) { return value.is_array(); }},
    {{"type"},
     "null, boolean, integer, number, string, array or object, or an array of those",
     [](const Json& value) { return is_type(value) || is_list_of(value, is_type); }},
    {{"$ref", "pattern", "format"},
     "a string",
     [](const Json& value) { return value.is_string(); }},
    {{"uniqueItems"}, "true or false", [](const Json& value) { return value.is_boolean(); }},
    {{"required"},
     "an array of strings",
     [](const Json& value) { return is_list_of(value, std::mem_fn(&Json::is_string)); }},
    {{"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"},
     "a whole number, zero or more",
     is_count},
    // Pydantic writes the short names on a union.
    {{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "ge", "le", "gt",
      "lt"},
     "a number",
     [](const Json& value) { return value.is_number(); }},
    {{"items", "additionalProperties", "propertyNames"}, "a schema", is_schema},
    {{"allOf", "anyOf", "oneOf", "prefixItems"},
     "an array of schemas",
     [](const Json& value) { return is_list_of(value, is_schema); }},
    {{"properties", "patternProperties"},
     "an object of schemas",
     [](const Json& value) { return value.is_object(); }},
}};

/// An ordered object takes quadratic time to fill, so the limits are checked on a sorted one.
void check_limits(const loaders::Json& value, int depth) {
  if (!value.is_structured()) return;
  if (depth == kDeepestSchema) {
    fail(ErrorCode::LimitExceeded, "the JSON schema nests over {} deep: move parts of it to $defs",
         kDeepestSchema);
  }
  if (value.is_object() && std::ssize(value) > kMostMembers) {
    fail(ErrorCode::LimitExceeded, "the JSON schema has an object of over {} keys: split it",
         kMostMembers);
  }
  for (const loaders::Json& member : value) check_limits(member, depth + 1);
}

bool find_path(const Json& from, const Json& wanted, Json::json_pointer& path) {
  if (&from == &wanted) return true;
  if (!from.is_structured()) return false;
  for (const auto& member : from.items()) {
    path.push_back(member.key());
    if (find_path(member.value(), wanted, path)) return true;
    path.pop_back();
  }
  return false;
}

std::string decode_percents(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool is_escape = text[0] == '%' && text.size() >= 3 &&
                           std::from_chars(&text[1], &text[1] + 2, byte, 16).ptr == &text[1] + 2;
    decoded += is_escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return decoded;
}

}  // namespace

Document::Document(std::string_view text) {
  if (std::ssize(text) > kMostSchemaBytes) {
    fail(ErrorCode::LimitExceeded, "the JSON schema has {} bytes, and the limit is {}", text.size(),
         kMostSchemaBytes);
  }
  try {
    check_limits(loaders::Json::parse(text), 0);
  } catch (const Json::parse_error& error) {
    const std::string_view before = text.substr(0, error.byte - 1);
    fail(ErrorCode::InvalidArgument, "the JSON schema is not valid JSON: see line {}, column {}",
         1 + std::ranges::count(before, '\n'), before.size() - before.rfind('\n'));
  } catch (const Json::out_of_range&) {
    fail(ErrorCode::InvalidArgument, "the JSON schema has a number too large for a double");
  }
  root_ = std::make_unique<const Json>(Json::parse(text));
}

Document::~Document() = default;

bool Document::check(const Json& schema) const {
  if (!is_schema(schema)) {
    refuse(schema, "a schema must be an object, true or false", ErrorCode::InvalidArgument);
  }
  if (schema.is_boolean()) return !schema.get<bool>();
  bool says_anything = false;
  for (const auto& [keyword, value] : schema.get_ref<const Json::object_t&>()) {
    // Anywhere else, $id would change what references mean.
    if (is_annotation(keyword) || (keyword == "$id" && &schema == &root())) continue;
    const std::string_view name = keyword;
    const auto* form =
        std::ranges::find_if(kForms, [&](const Form& f) { return is_among(name, f.keywords); });
    if (form == kForms.end()) {
      refuse(schema, fmt::format("the keyword {:?} is not enforced: remove it", name));
    }
    if (!form->fits(value)) {
      refuse(schema, fmt::format("{:?} must be {}", name, form->description),
             ErrorCode::InvalidArgument);
    }
    says_anything = says_anything || !is_among(name, {"$ref", "allOf", "anyOf", "oneOf"});
  }
  return says_anything;
}

const Json& Document::follow(const Json& reference) const {
  const auto& target = reference.get_ref<const std::string&>();
  if (target != "#" && !target.starts_with("#/")) {
    refuse(reference,
           fmt::format("{:?} is not a path within the schema, such as \"#/$defs/Name\"", target));
  }
  try {
    return root().at(Json::json_pointer(decode_percents(target.substr(1))));
  } catch (const Json::exception&) {
    refuse(reference, fmt::format("nothing is at {:?}", target), ErrorCode::InvalidArgument);
  }
}

void Document::refuse(const Json& place, std::string_view problem, ErrorCode code) const {
  Json::json_pointer path;
  find_path(root(), place, path);
  fail(code, "the JSON schema, at {:?}: {}", "#" + path.to_string(), problem);
}

std::string canonical_text(const Json& value) {
  if (value.is_number_float()) {
    std::array<char, 400> digits{};
    const double number = value.get<double>() + 0.0;  // Which drops the sign of zero.
    return {digits.data(),
            std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed).ptr};
  }
  if (!value.is_structured()) return value.dump();
  std::vector<std::string> members;
  for (const auto& member : value.items()) {
    const std::string key = value.is_object() ? Json(member.key()).dump() + ":" : "";
    members.push_back(key + canonical_text(member.value()));
  }
  if (value.is_object()) std::ranges::sort(members);
  std::string text;
  for (const std::string& member : members) text += (text.empty() ? "" : ",") + member;
  return value.is_object() ? "{" + text + "}" : "[" + text + "]";
}

}  // namespace vlm::engine::schema
