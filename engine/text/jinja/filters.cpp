#include "engine/text/jinja/filters.h"

#include <charconv>
#include <cmath>
#include <optional>

#include "engine/text/jinja/errors.h"
#include "engine/text/jinja/operators.h"
#include "engine/text/jinja/printing.h"
#include "engine/text/jinja/strings.h"

namespace vlm::text::jinja {
namespace {

template <Value (*Filter)(const Value&)>
Value without_arguments(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return Filter(subject);
}

Value capitalized(const Value& subject) { return capitalize(to_text(subject)); }
Value lower(const Value& subject) { return to_lower(to_text(subject)); }
Value upper(const Value& subject) { return to_upper(to_text(subject)); }
Value title(const Value& subject) {
  return to_title(to_text(subject), WordStart::AfterSpaceOrBracket);
}
Value string(const Value& subject) { return subject.if_string() ? subject : to_text(subject); }
Value safe(const Value& subject) { return {to_text(subject), true}; }
Value length(const Value& subject) { return subject.length(); }
Value absolute(const Value& subject) {
  return apply_arithmetic("*", subject, std::int64_t{std::signbit(subject.number()) ? -1 : 1});
}

Value or_default(const Value& subject, const Arguments& arguments) {
  const auto [fallback, if_false] = arguments.bind({{"default_value", ""}, {"boolean", false}});
  return subject.is<Undefined>() || (if_false.truthy() && !subject.truthy()) ? fallback : subject;
}

Value trim(const Value& subject, const Arguments& arguments) {
  const auto [characters] = arguments.bind({{"chars", None()}});
  return strip(to_text(subject), characters, Side::Both);
}

Value replaced(const Value& subject, const Arguments& arguments) {
  const auto [from, to, most] = arguments.bind({{"old"}, {"new"}, {"count", None()}});
  return replace(to_text(subject), to_text(from).view(), to_text(to),
                 most.is<None>() ? -1 : most.integer());
}

/// An indent is given as text, or as a number of spaces.
PromptText indentation(const Value& width) {
  return width.if_string() ? width.text() : apply_arithmetic("*", " ", width).text();
}

Value indent(const Value& subject, const Arguments& arguments) {
  const auto [width, first, blank] =
      arguments.bind({{"width", std::int64_t{4}}, {"first", false}, {"blank", false}});
  PromptText text = subject.text();
  text.append("\n");
  for (const char* line_break :
       {"\r\n", "\r", "\v", "\f", "\x1C", "\x1D", "\x1E", "\xC2\x85", "\u2028", "\u2029"}) {
    text = text.replaced(line_break, PromptText("\n"));
  }
  const PromptText prefix = indentation(width);
  PromptText result;
  for (std::size_t at = 0, end = 0; at < text.size(); at = end + 1) {
    end = text.view().find('\n', at);
    if (at > 0) result.append("\n");
    if (at == 0 ? first.truthy() : end > at || blank.truthy()) result.append(prefix);
    result.append(text, at, end);
  }
  return result;
}

std::optional<double> to_number(const Value& subject) {
  if (subject.is_number() || subject.is<Undefined>()) return subject.number();
  if (!subject.if_string()) return std::nullopt;
  const PromptText stripped = strip(subject.text(), None(), Side::Both);
  const std::string_view digits = stripped.view().substr(stripped.view().starts_with('+') ? 1 : 0);
  double number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
  return number;
}

Value to_float(const Value& subject, const Arguments& arguments) {
  const auto [fallback] = arguments.bind({{"default", 0.0}});
  const auto number = to_number(subject);
  return number ? *number : fallback;
}

Value to_integer(const Value& subject, const Arguments& arguments) {
  const auto [fallback] = arguments.bind({{"default", std::int64_t{0}}});
  if (subject.is_integer()) return subject.integer();
  const auto number = to_number(subject);
  if (!number || !std::isfinite(*number)) return fallback;
  if (std::abs(*number) >= 0x1p53) unsupported("the filter 'int' on so large a number");
  return static_cast<std::int64_t>(*number);
}

/// transformers replaces Jinja's filter, which escapes HTML, with json.dumps().
Value json(const Value& subject, const Arguments& arguments) {
  const auto [ascii_only, width, separators, sorted_keys] = arguments.bind(
      {{"ensure_ascii", false}, {"indent", None()}, {"separators", None()}, {"sort_keys", false}});
  JsonStyle style{ascii_only.truthy(), sorted_keys.truthy()};
  if (!width.is<None>()) {
    style.indent = indentation(width);
    style.item_separator = PromptText(",");
  }
  if (!separators.is<None>()) {
    style.item_separator = get_item(separators, std::int64_t{0}).text();
    style.key_separator = get_item(separators, std::int64_t{1}).text();
  }
  return to_json(subject, style);
}

constexpr std::pair<std::string_view, Operation> kFilters[] = {
    {"abs", without_arguments<absolute>},
    {"capitalize", without_arguments<capitalized>},
    {"count", without_arguments<length>},
    {"d", or_default},
    {"default", or_default},
    {"float", to_float},
    {"indent", indent},
    {"int", to_integer},
    {"length", without_arguments<length>},
    {"lower", without_arguments<lower>},
    {"replace", replaced},
    {"safe", without_arguments<safe>},
    {"string", without_arguments<string>},
    {"title", without_arguments<title>},
    {"tojson", json},
    {"trim", trim},
    {"upper", without_arguments<upper>},
};

}  // namespace

Value apply_filter(std::string_view name, const Value& subject, const Arguments& arguments) {
  Operation filter = find_named(kFilters, name);
  if (filter == nullptr) filter = find_sequence_filter(name);
  if (filter == nullptr) unsupported(fmt::format("the filter '{}'", name));
  return filter(subject, arguments);
}

}  // namespace vlm::text::jinja
