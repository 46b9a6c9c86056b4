#include "engine/text/jinja/predicates.h"

#include "engine/text/jinja/errors.h"
#include "engine/text/jinja/operators.h"

namespace vlm::text::jinja {
namespace {

bool leaves_remainder(const Value& value, const Value& divisor) {
  return apply_arithmetic("%", value, divisor).truthy();
}

/// Jinja's undefined value has a length and items, like an empty sequence.
bool is_iterable(const Value& value) {
  return value.if_string() || value.if_list() || value.if_dict() || value.is<Undefined>();
}

bool is_sequence(const Value& value) {
  return value.if_list() ? value.if_list()->has_indices() : is_iterable(value);
}

constexpr std::pair<std::string_view, bool (*)(const Value&)> kProperties[] = {
    {"boolean", [](const Value& value) { return value.is<bool>(); }},
    {"defined", [](const Value& value) { return !value.is<Undefined>(); }},
    {"even", [](const Value& value) { return !leaves_remainder(value, std::int64_t{2}); }},
    {"false", [](const Value& value) { return value.is<bool>() && !value.truthy(); }},
    {"float", [](const Value& value) { return value.is<double>(); }},
    {"integer", [](const Value& value) { return value.is<std::int64_t>(); }},
    {"iterable", is_iterable},
    {"mapping", [](const Value& value) { return value.if_dict() != nullptr; }},
    {"none", [](const Value& value) { return value.is<None>(); }},
    {"number", [](const Value& value) { return value.is_number(); }},
    {"odd", [](const Value& value) { return leaves_remainder(value, std::int64_t{2}); }},
    {"sequence", is_sequence},
    {"string", [](const Value& value) { return value.if_string() != nullptr; }},
    {"true", [](const Value& value) { return value.is<bool>() && value.truthy(); }},
    {"undefined", [](const Value& value) { return value.is<Undefined>(); }},
};

constexpr std::pair<std::string_view, const char*> kComparisons[] = {
    {"==", "=="}, {"eq", "=="}, {"equalto", "=="},    {"!=", "!="}, {"ne", "!="}, {"<", "<"},
    {"lt", "<"},  {"<=", "<="}, {"lessthan", "<"},    {"le", "<="}, {">", ">"},   {"gt", ">"},
    {">=", ">="}, {"ge", ">="}, {"greaterthan", ">"}, {"in", "in"}};

}  // namespace

bool apply_predicate(std::string_view name, const Value& subject, const Arguments& arguments) {
  if (const auto property = find_named(kProperties, name)) {
    arguments.expect_none();
    return property(subject);
  }
  const auto [other] = arguments.bind({{"other"}});
  if (const char* symbol = find_named(kComparisons, name)) {
    return apply_comparison(symbol, subject, other);
  }
  if (name == "divisibleby") return !leaves_remainder(subject, other);
  if (name == "sameas" && (other.is<bool>() || other.is<None>())) {
    return subject.is<bool>() == other.is<bool>() && subject == other;
  }
  unsupported(fmt::format("the test '{}'", name));
}

}  // namespace vlm::text::jinja
