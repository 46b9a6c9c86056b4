#include "engine/demands.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <span>
#include <utility>

#include "engine/arguments.h"
#include "engine/text/tokenizer.h"

namespace vlm::engine {
namespace {

using text::CallForm;
using text::PromptText;
using text::Tokenizer;
using text::Tool;

void check_schema_request(const vlm_request& request) {
  for (const auto& [is_asked, what] : {std::pair{request.stop_count > 0, "stop strings"},
                                       {request.ignore_eos, "ignoring the end token"},
                                       {request.continue_message, "continuing a message"}}) {
    if (!is_asked) continue;
    fail(ErrorCode::InvalidArgument, "{} cannot go with a JSON schema, as the answer must parse",
         what);
  }
}

/// The tools that the model may call.
std::span<const Tool> chosen_tools(const vlm_request& request, const text::Toolbox& toolbox) {
  check_range<int>("tool_choice", request.tool_choice, VLM_TOOL_CHOICE_AUTO,
                   VLM_TOOL_CHOICE_REQUIRED);
  if (request.tool_choice != VLM_TOOL_CHOICE_REQUIRED) {
    if (request.tool_name != nullptr) {
      fail(ErrorCode::InvalidArgument, "tool_name needs VLM_TOOL_CHOICE_REQUIRED");
    }
    return request.tool_choice == VLM_TOOL_CHOICE_AUTO ? toolbox.tools() : std::span<const Tool>();
  }
  if (toolbox.empty())
    fail(ErrorCode::InvalidArgument, "a call is required, but there are no tools");
  if (request.continue_message) {
    fail(ErrorCode::InvalidArgument, "a required call cannot go with continuing a message");
  }
  if (request.tool_name == nullptr) return toolbox.tools();
  const Tool* tool = toolbox.find(request.tool_name);
  if (tool == nullptr) {
    fail(ErrorCode::InvalidArgument, "the chosen tool {:?} is not among the tools",
         request.tool_name);
  }
  return {tool, 1};
}

/// The special token without which no call begins.
std::optional<TokenId> opening_token(const CallForm& form, const Tokenizer& tokenizer) {
  for (const TokenId token : tokenizer.encode(PromptText(form.section_open + form.call_open))) {
    if (!tokenizer.is_plain(token)) return token;
  }
  return std::nullopt;
}

std::unique_ptr<Constraint> constrain_arguments(const Tool& tool, Schemas& schemas) {
  try {
    return schemas.constrain(tool.arguments_schema());
  } catch (const Error& error) {
    if (error.code() == ErrorCode::Cancelled) throw;
    if (tool.is_strict) fail(error.code(), "the strict tool {}: {}", tool.name, error.what());
    return schemas.constrain(VLM_ANY_JSON_OBJECT);
  }
}

void add_scripts(const Tool& tool, const Prompt& prompt, const Tokenizer& tokenizer,
                 Schemas& schemas, std::vector<CallScript>& scripts) {
  const CallForm& form = *prompt.call_form;
  const PromptText heading = form.heading(tool.name, prompt.earlier_calls);
  if (form.has_json_arguments()) {
    // A last space belongs to the model's next token.
    const std::size_t size = heading.view().find_last_not_of(' ') + 1;
    scripts.push_back(
        {tokenizer.encode(heading.slice(0, size)), constrain_arguments(tool, schemas)});
  } else if (!form.after_name.empty()) {
    scripts.push_back({tokenizer.encode(heading), nullptr});
  } else {
    for (const std::string& end_of_name : {form.key_open, form.call_close}) {
      PromptText longer = heading;
      longer.append(end_of_name);
      scripts.push_back({tokenizer.encode(longer), nullptr});
    }
  }
}

}  // namespace

Demands make_demands(const vlm_request& request, const Prompt& prompt, const Tokenizer& tokenizer,
                     Schemas& schemas) {
  Demands demands;
  const std::span<const Tool> tools = chosen_tools(request, prompt.tools);
  demands.must_call = request.tool_choice == VLM_TOOL_CHOICE_REQUIRED;
  if (request.json_schema != nullptr) {
    check_schema_request(request);
    demands.answer = schemas.constrain(request.json_schema);
    if (demands.must_call) demands.answer.reset();
  }
  if (prompt.tools.empty()) return demands;

  const CallForm& form = *prompt.call_form;
  const std::optional<TokenId> opening = opening_token(form, tokenizer);
  if (tools.empty() && opening) demands.barred = {*opening};
  const auto strict = std::ranges::find_if(tools, &Tool::is_strict);
  if (strict != tools.end() && !form.has_json_arguments()) {
    fail(ErrorCode::Unsupported,
         "the tool {} cannot be strict, as this model does not write arguments as JSON",
         strict->name);
  }
  if (tools.empty() || !(demands.must_call || demands.answer || strict != tools.end())) {
    return demands;
  }
  if (!demands.must_call && !opening) {
    fail(ErrorCode::Unsupported,
         "no token starts this model's calls, so a JSON schema or a strict tool needs a tool "
         "choice of \"required\" or \"none\"");
  }

  for (const Tool& tool : tools) add_scripts(tool, prompt, tokenizer, schemas, demands.calls);
  demands.call_ending = tokenizer.encode(PromptText(form.after_arguments + form.call_close));
  if (demands.must_call && !form.is_bare()) {
    for (const std::string_view line_break : {"\n", "\n\n"}) {
      std::ranges::copy(tokenizer.encode(PromptText(line_break)),
                        std::back_inserter(demands.line_breaks));
    }
  }
  return demands;
}

}  // namespace vlm::engine
