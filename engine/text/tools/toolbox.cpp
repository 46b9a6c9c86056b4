#include "engine/text/tools/toolbox.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "engine/text/jinja/json.h"
#include "engine/text/jinja/printing.h"

namespace vlm::text {
namespace {

using jinja::member;
using jinja::Value;

constexpr std::size_t kMostTools = 1024;
constexpr std::size_t kLongestName = 128;

Tool read_tool(const Value& given, std::size_t number) {
  const Value function = member(given, "function");
  const Value name = member(function, "name");
  if (member(given, "type") != Value("function") || name.if_string() == nullptr) {
    fail(ErrorCode::InvalidArgument,
         R"(tool {} must have the form {{"type": "function", "function": {{"name": ...}}}})",
         number);
  }
  Tool tool{std::string(name.text().view()), member(function, "parameters"),
            member(function, "strict").truthy()};
  if (tool.name.empty() || tool.name.size() > kLongestName ||
      tool.name.find_first_not_of(kToolNameCharacters) != std::string::npos) {
    fail(ErrorCode::InvalidArgument,
         "the name of tool {} must be 1 to {} ASCII letters, digits or any of _-./:", number,
         kLongestName);
  }
  if (tool.parameters.is<jinja::Undefined>() || tool.parameters.is<jinja::None>()) {
    tool.parameters =
        Value::dict({{"properties", Value::dict({})}, {"additionalProperties", false}});
  } else if (tool.parameters.if_dict() == nullptr) {
    fail(ErrorCode::InvalidArgument, "the parameters of the tool {} must be a JSON Schema object",
         tool.name);
  }
  return tool;
}

}  // namespace

std::string Tool::arguments_schema() const {
  std::vector<std::pair<Value, Value>> entries = parameters.mapping().entries;
  entries.emplace_back("type", "object");
  return std::string(jinja::to_json(Value::dict(std::move(entries)), {}).view());
}

Toolbox::Toolbox(std::string_view json) : value_(jinja::from_json(json, "the list of tools")) {
  const jinja::List* list = value_.if_list();
  if (list == nullptr) fail(ErrorCode::InvalidArgument, "the tools must be a JSON array");
  if (list->items.size() > kMostTools) {
    fail(ErrorCode::LimitExceeded, "there are {} tools, and the limit is {}", list->items.size(),
         kMostTools);
  }
  for (const Value& given : list->items) {
    Tool tool = read_tool(given, tools_.size() + 1);
    if (find(tool.name) != nullptr) {
      fail(ErrorCode::InvalidArgument, "two tools have the name {}", tool.name);
    }
    tools_.push_back(std::move(tool));
  }
}

const Tool* Toolbox::find(std::string_view name) const {
  const auto found = std::ranges::find(tools_, name, &Tool::name);
  return found == tools_.end() ? nullptr : &*found;
}

}  // namespace vlm::text
