#include "engine/text/jinja/globals.h"

#include <algorithm>
#include <ctime>
#include <iomanip>
#include <locale>
#include <sstream>

#include "engine/text/jinja/arguments.h"
#include "engine/text/jinja/errors.h"
#include "engine/text/jinja/limits.h"
#include "engine/text/jinja/printing.h"

namespace vlm::text::jinja {
namespace {

Value range(const Arguments& arguments) {
  const auto [first, second, step] =
      arguments.bind({{"start"}, {"stop"}, {"step", std::int64_t{1}}});
  const bool from_zero = arguments.positional.size() == 1;
  const std::int64_t stop = (from_zero ? first : second).integer();
  const std::int64_t stride = step.integer();
  if (stride == 0) fail(ErrorCode::BadModel, "range() has a step of zero");

  std::vector<Value> items;
  for (std::int64_t at = from_zero ? 0 : first.integer(); stride > 0 ? at < stop : at > stop;) {
    if (items.size() == kLongestRange) {
      fail(ErrorCode::LimitExceeded, "range() is longer than {}", kLongestRange);
    }
    items.emplace_back(at);
    if (__builtin_add_overflow(at, stride, &at)) break;
  }
  return Value::list(std::move(items), ListKind::View);
}

Value dict(const Arguments& arguments) {
  if (arguments.positional.size() > 1) {
    fail(ErrorCode::BadModel, "{}() takes one dict at most", arguments.callee);
  }
  std::vector<std::pair<Value, Value>> entries;
  if (!arguments.positional.empty()) entries = arguments.positional.front().mapping().entries;
  for (const auto& [name, value] : arguments.named) entries.emplace_back(PromptText(name), value);
  return Value::dict(std::move(entries));
}

Value raise_exception(const Arguments& arguments) {
  const auto [message] = arguments.bind({{"message"}});
  std::string line(to_text(message).view());
  std::ranges::replace(line, '\n', ' ');
  fail(ErrorCode::InvalidArgument, "the model's chat template refuses these messages: {}", line);
}

Value strftime_now(const Arguments& arguments) {
  const auto [format] = arguments.bind({{"format"}});
  const PromptText& pattern = format.text();
  for (const char* directive : {"%f", "%z", "%Z"}) {  // Python gives these its own meanings.
    if (pattern.view().find(directive) != PromptText::npos) {
      unsupported(fmt::format("{} in strftime_now()", directive));
    }
  }
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << std::put_time(&local, std::string(pattern.view()).c_str());
  return PromptText(text.view(), pattern.origin(0, pattern.size()));
}

}  // namespace

Variables global_functions(std::deque<Variables>& namespaces) {
  const auto new_namespace = [&namespaces](const Arguments& arguments) {
    const Value initial = dict(arguments);
    Variables& variables = namespaces.emplace_back();
    for (const auto& [name, value] : initial.mapping().entries) {
      variables.emplace(name.text().view(), value);
    }
    return Value(&variables);
  };
  return {{"dict", Value::function(dict)},
          {"namespace", Value::function(new_namespace)},
          {"raise_exception", Value::function(raise_exception)},
          {"range", Value::function(range)},
          {"strftime_now", Value::function(strftime_now)}};
}

}  // namespace vlm::text::jinja
