#pragma once

#include <string>
#include <string_view>

#include "engine/text/prompt_text.h"

namespace vlm::text {

enum class CallStyle {
  Envelope,  ///< The call is one JSON object, which holds the name and the arguments.
  Json,      ///< The name, then the arguments as JSON.
  Pairs,     ///< The name, then keys and values between tags. Only lists and objects are JSON.
  Elements,  ///< The name, then elements that nest as XML's do.
};

/// How a family of models writes a call. The parts come in this order, and any may be empty.
struct CallForm {
  CallStyle style = CallStyle::Json;
  std::string section_open;  ///< Before the first of several calls.
  std::string call_open;     ///< Without either, a call is a whole answer that is JSON.
  std::string before_name;
  bool numbers_calls = false;  ///< `before_name`, the name and ":N" make the call's id.
  std::string after_name;
  std::string key_open;
  std::string key_close;
  std::string value_open;  ///< White space or attributes may come before it.
  std::string value_close;
  std::string after_arguments;
  std::string call_close;
  std::string section_close;

  bool is_bare() const { return call_open.empty(); }
  bool has_json_arguments() const {
    return style == CallStyle::Envelope || style == CallStyle::Json;
  }

  /// What the model writes up to a call's arguments. `number` counts the calls before it.
  PromptText heading(std::string_view name, std::size_t number) const;
};

/// The form in which `text` calls `name` with the one argument `key`, or null.
const CallForm* find_call_form(std::string_view text, std::string_view name, std::string_view key);

}  // namespace vlm::text
