#include "engine/schema/scalars.h"

#include <algorithm>
#include <span>
#include <utility>

#include "engine/schema/formats.h"

namespace vlm::engine::schema {
namespace {

/// How the pattern of a Decimal begins in Pydantic 2.12. With max_digits one of its branches lacks
/// a $, so it matches "$5" and "5 EUR", which Pydantic then rejects.
constexpr std::string_view kDecimalPattern = "^(?!^[-+.]*$)[+-]?0*";

std::int32_t count_in(const Json& count) {
  return static_cast<std::int32_t>(std::min<double>(count.get<double>(), kUnbounded));
}

/// Makes ^[a-z]{1,80}$ into ^[a-z]+$ and a limit of 80. The one has a state for each length, and so
/// would need a new table of tokens at every step.
std::int32_t take_length_limit(Pattern& pattern) {
  using enum Pattern::Kind;
  std::vector<Pattern>& parts = pattern.parts[0].parts;
  const bool is_counted_class = pattern.parts.size() == 1 && parts.size() == 3 &&
                                parts[0].kind == Start && parts[1].kind == Repeat &&
                                parts[1].parts[0].kind == Character && parts[2].kind == End;
  return is_counted_class ? std::exchange(parts[1].most, kUnbounded) : kUnbounded;
}

}  // namespace

std::vector<const Json*> Conjunction::all(const char* keyword) const {
  std::vector<const Json*> values;
  for (const Json* schema : schemas) {
    if (const auto found = schema->find(keyword); found != schema->end()) values.push_back(&*found);
  }
  return values;
}

bool Conjunction::allows(std::string_view type) const {
  if (is_key && type != "string") return false;
  const auto covers = [&](const Json& given) {
    const auto& name = given.get_ref<const std::string&>();
    return name == type || (name == "number" && type == "integer");
  };
  // To iterate over a JSON string is to visit it once.
  return std::ranges::all_of(all("type"), [&](const Json* types) {
    return std::any_of(types->begin(), types->end(), covers);
  });
}

std::int32_t Conjunction::least(const char* keyword) const {
  std::int32_t bound = 0;
  for (const Json* count : all(keyword)) bound = std::max(bound, count_in(*count));
  return bound;
}

std::int32_t Conjunction::most(const char* keyword) const {
  std::int32_t bound = kUnbounded;
  for (const Json* count : all(keyword)) bound = std::min(bound, count_in(*count));
  return bound;
}

NumberRule ScalarCompiler::number_rule(const Conjunction& terms) const {
  NumberRule rule(/*is_integer=*/!terms.allows("number"), terms.is_canonical);
  const auto bound = [&](const char* keyword, const char* alias, auto require, bool is_exclusive) {
    for (const char* name : {keyword, alias}) {
      for (const Json* value : terms.all(name))
        (rule.*require)(canonical_text(*value), is_exclusive);
    }
  };
  bound("minimum", "ge", &NumberRule::require_above, false);
  bound("exclusiveMinimum", "gt", &NumberRule::require_above, true);
  bound("maximum", "le", &NumberRule::require_below, false);
  bound("exclusiveMaximum", "lt", &NumberRule::require_below, true);
  for (const Json* divisor : terms.all("multipleOf")) {
    if (rule.require_multiple(canonical_text(*divisor))) continue;
    document_.refuse(*divisor, fmt::format("it must be above zero, with at most {} decimal places",
                                           NumberRule::kMostDigits));
  }
  return rule;
}

StringRule ScalarCompiler::string_rule(const Conjunction& terms) {
  StringRule rule{.least = terms.least("minLength"),
                  .most = terms.most("maxLength"),
                  .is_canonical = terms.is_canonical};
  std::vector<std::string> sources;
  std::vector<const Json*> places;
  const auto add = [&](const std::string& source, const Json* place) {
    effort_.spend(std::ssize(source));
    if (source.empty()) return;
    sources.push_back(source.starts_with(kDecimalPattern) ? source + "$" : source);
    places.push_back(place);
  };
  for (const Json* pattern : terms.all("pattern")) add(pattern->get<std::string>(), pattern);
  for (const Json* patterns : terms.key_patterns) add(patterns->begin().key(), patterns);
  for (const Json* format : terms.all("format")) {
    const auto& name = format->get_ref<const std::string&>();
    const std::optional<std::string> source = format_pattern(name);
    if (!source) {
      document_.refuse(*format, fmt::format("the format {:?} is not enforced: remove it, or give a "
                                            "pattern in its place",
                                            name));
    }
    add(*source, format);
  }
  if (sources.empty()) return rule;
  if (rule.least > 0) add(fmt::format("^[^]{{{}}}", rule.least), terms.all("minLength")[0]);

  std::vector<Pattern> patterns;
  try {
    for (const std::string& source : sources) {
      Pattern& pattern = patterns.emplace_back(parse_pattern(source));
      rule.most = std::min(rule.most, take_length_limit(pattern));
    }
    std::shared_ptr<const Automaton>& automaton = automata_[sources];
    if (!automaton) automaton = std::make_shared<const Automaton>(patterns, effort_);
    rule.automaton = automaton;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Unsupported) throw;
    // The first that did not parse, or else the first of all.
    document_.refuse(*places[patterns.size() % places.size()],
                     fmt::format("the pattern {}", error.what()));
  }
  return rule;
}

std::optional<Literals> ScalarCompiler::literals(const Conjunction& terms) {
  std::optional<std::map<std::string, const Json*>> common;
  const auto intersect = [&](const Json* first, std::size_t count) {
    std::map<std::string, const Json*> kept;
    for (const Json& value : std::span(first, count)) {
      std::string text = canonical_text(value);
      effort_.spend(4 + std::ssize(text) / 8);
      if (!common || common->contains(text)) kept.emplace(std::move(text), &value);
    }
    common = std::move(kept);
  };
  for (const Json* value : terms.all("const")) intersect(value, 1);
  for (const Json* list : terms.all("enum")) {
    intersect(list->get_ref<const Json::array_t&>().data(), list->size());
  }
  if (!common) return std::nullopt;

  std::optional<NumberRule> numbers;
  std::optional<StringRule> strings;
  if (terms.allows("integer")) numbers = number_rule(terms);
  if (terms.allows("string")) strings = string_rule(terms);
  const auto admits = [&](const std::string& text, const Json& value) {
    if (value.is_number()) return numbers && numbers->admits(text);
    if (value.is_string()) return strings && strings->admits(value.get_ref<const std::string&>());
    effort_.spend(std::ssize(terms.schemas));
    if (!terms.allows(value.type_name())) return false;
    if (value.is_structured()) check_structure(terms, value);
    return true;
  };
  Literals literals;
  for (const auto& [text, value] : *common) {
    if (admits(text, *value)) literals.texts.push_back(text);
  }
  return literals;
}

void ScalarCompiler::check_structure(const Conjunction& terms, const Json& constant) const {
  const auto forbid = [&](std::initializer_list<const char*> keywords) {
    for (const char* keyword : keywords) {
      if (terms.all(keyword).empty()) continue;
      document_.refuse(constant, fmt::format("\"{}\" is not enforced on a constant {}: remove it",
                                             keyword, constant.type_name()));
    }
  };
  if (constant.is_array()) {
    forbid({"items", "prefixItems", "minItems", "maxItems", "uniqueItems"});
  } else {
    forbid({"properties", "required", "additionalProperties", "patternProperties", "propertyNames",
            "minProperties", "maxProperties"});
  }
}

}  // namespace vlm::engine::schema
