#include "engine/text/tools/call_parser.h"

#include <algorithm>
#include <string>

#include "engine/text/jinja/json.h"
#include "engine/text/tools/elements.h"
#include "engine/text/tools/marked_text.h"
#include "engine/text/tools/typed_values.h"
#include "loaders/json_cursor.h"

namespace vlm::text {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

bool is_json_object(std::string_view text) { return text.starts_with('{') && jinja::is_json(text); }

/// Moves past `tag` and any white space before it, if it is next.
void skip(std::string_view& text, std::string_view tag) {
  tag = trim_blanks(tag);
  const std::size_t start = std::min(text.find_first_not_of(kBlanks), text.size());
  if (!tag.empty() && text.substr(start).starts_with(tag)) text.remove_prefix(start + tag.size());
}

/// Moves past the next `tag`, and returns what came before it. Without one, that is all the text.
std::string_view take_until(std::string_view& text, std::string_view tag) {
  const std::string_view taken = text.substr(0, text.find(tag));
  text.remove_prefix(std::min(taken.size() + tag.size(), text.size()));
  return taken;
}

/// The arguments are kept as they were written, so that no number is rounded.
std::optional<ToolCall> parse_envelope(std::string_view json) {
  if (!is_json_object(json)) return std::nullopt;
  ToolCall call{.arguments = "{}"};
  loaders::JsonCursor cursor(json, "a tool call");
  cursor.read_object([&](std::string_view key) {
    const bool is_string = cursor.peek() == '"';
    const std::string_view value = is_string ? cursor.read_string() : cursor.read_source();
    if (key == "name" && is_string) call.name = value;
    if (key == "arguments" || key == "parameters") call.arguments = trim_blanks(value);
  });
  if (call.name.empty() || !is_json_object(call.arguments)) return std::nullopt;
  return call;
}

/// A value may quote its closing tag: the true one comes before the next key, or is the last.
std::string_view take_value(std::string_view& text, const CallForm& form) {
  const std::string_view close = trim_blanks(form.value_close);
  std::size_t end = kNowhere;
  for (std::size_t at = 0; (at = text.find(close, at)) != kNowhere; at += close.size()) {
    end = at;
    if (trim_blanks(text.substr(at + close.size())).starts_with(form.key_open)) break;
  }
  if (end == kNowhere && !form.after_arguments.empty()) end = text.rfind(form.after_arguments);
  std::string_view value = text.substr(0, end);
  text.remove_prefix(value.size());
  if (form.value_close.starts_with('\n') && value.ends_with('\n')) value.remove_suffix(1);
  return value;
}

std::string read_pairs(std::string_view text, const CallForm& form, const ValueTypes& types) {
  std::string object = "{}";
  for (take_until(text, form.key_open); !text.empty(); take_until(text, form.key_open)) {
    const std::string key = unmark(trim_blanks(take_until(text, form.key_close)));
    std::string_view attributes;
    if (text.starts_with(form.value_open) || !trim_blanks(form.value_open).empty()) {
      attributes = trim_blanks(take_until(text, form.value_open));
    }
    const std::string value = unmark(take_value(text, form));
    if (attributes == R"(string="true")") {
      add_member(object, key, json_string(value));
    } else if (attributes == R"(string="false")") {
      add_member(object, key, json_literal(value));
    } else {
      add_member(object, key, json_value(value, types.of_property(key)));
    }
  }
  return object;
}

}  // namespace

std::optional<ToolCall> parse_call(std::string_view body, const CallForm& form,
                                   const Toolbox& toolbox) {
  if (form.style == CallStyle::Envelope) return parse_envelope(unmark(trim_blanks(body)));

  skip(body, form.before_name);
  body.remove_prefix(std::min(body.find_first_not_of(kBlanks), body.size()));
  ToolCall call{.name = std::string(body.substr(0, body.find_first_not_of(kToolNameCharacters)))};
  body.remove_prefix(call.name.size());
  skip(body, form.after_name);
  if (const std::size_t colon = call.name.rfind(':'); form.numbers_calls && colon != kNowhere) {
    call.id = form.before_name + call.name;
    call.name.resize(colon);
  }
  if (call.name.empty()) return std::nullopt;

  if (form.style == CallStyle::Json) {
    body = trim_blanks(body);
    const std::string_view after = trim_blanks(form.after_arguments);
    if (body.ends_with(after)) body.remove_suffix(after.size());
    call.arguments = body.empty() ? "{}" : unmark(trim_blanks(body));
    if (!is_json_object(call.arguments)) return std::nullopt;
  } else {
    const Tool* tool = toolbox.find(call.name);
    const ValueTypes types(tool != nullptr ? tool->parameters : jinja::Value());
    call.arguments = form.style == CallStyle::Pairs ? read_pairs(body, form, types)
                                                    : read_elements(body, form.key_open, types);
  }
  return call;
}

}  // namespace vlm::text
