#include "engine/text/thinking.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "engine/text/chat_prompt.h"
#include "engine/text/jinja/strings.h"
#include "engine/text/tokenizer.h"

namespace vlm::text {
namespace {

constexpr std::array<std::string_view, 6> kEfforts = {"minimal", "low",   "medium",
                                                      "high",    "xhigh", "max"};

/// In lower case, and nothing if the template raises an error at these settings.
std::optional<std::string> sample(const ChatTemplate& chat_template, const Thinking& thinking) {
  try {
    return std::string(jinja::to_lower(chat_template.render_sample(thinking)).view());
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidArgument) throw;
    return std::nullopt;
  }
}

/// The levels that change the prompt, and the default level, which the usual prompt names.
std::vector<std::string_view> efforts_of(const ChatTemplate& chat_template) {
  const std::string usual = sample(chat_template, {true}).value_or("");
  std::vector<std::string_view> levels;
  bool any_differs = false;
  for (const std::string_view level : kEfforts) {
    const auto prompt = sample(chat_template, {true, std::string(level)});
    if (!prompt) continue;
    const bool is_named = usual.find(fmt::format(" {}", level)) != std::string::npos;
    if (*prompt != usual || is_named) levels.push_back(level);
    any_differs = any_differs || *prompt != usual;
  }
  if (!any_differs) levels.clear();
  return levels;
}

std::string listed(const std::vector<std::string_view>& levels) {
  std::string list;
  for (const std::string_view level : levels) {
    if (!list.empty()) list += level == levels.back() ? " or " : ", ";
    list += level;
  }
  return list;
}

void check_effort(const ChatTemplate& chat_template, std::string_view effort) {
  const std::vector<std::string_view> levels = efforts_of(chat_template);
  if (levels.empty()) {
    fail(ErrorCode::InvalidArgument,
         "this model's chat template has no levels of reasoning effort: leave the effort unset");
  }
  if (std::ranges::count(levels, effort) == 0) {
    fail(ErrorCode::InvalidArgument, "this model has no reasoning effort {:?}: choose {}", effort,
         listed(levels));
  }
}

void check_switch(const ChatTemplate& chat_template, bool enabled, const ThinkTags& tags) {
  const std::string on(chat_template.render_sample({true}).view());
  if (on != chat_template.render_sample({false}).view()) return;
  const std::size_t open = on.rfind(tags.open);
  const bool thinks = open != std::string::npos && on.find(tags.close, open) == std::string::npos;
  if (enabled == thinks) return;
  if (enabled) {
    fail(ErrorCode::InvalidArgument,
         "thinking cannot be \"on\": this model's chat template has no switch for it");
  }
  const std::vector<std::string_view> levels = efforts_of(chat_template);
  fail(ErrorCode::InvalidArgument, "thinking cannot be \"off\": this model always thinks; {}",
       levels.empty() ? "a reasoning budget shortens that"
                      : "choose a reasoning effort of " + listed(levels));
}

}  // namespace

ThinkTags think_tags(const Tokenizer& tokenizer) {
  // MiniMax-M3's vocabulary still holds the usual tags, which it no longer uses.
  constexpr ThinkTags kMiniMax{"<mm:think>", "</mm:think>"};
  return tokenizer.find(kMiniMax.open) ? kMiniMax : ThinkTags();
}

void check_thinking(const ChatTemplate& chat_template, const Thinking& thinking,
                    const ThinkTags& tags) {
  if (!thinking.effort.empty()) {
    if (thinking.enabled == false) {
      fail(ErrorCode::InvalidArgument, "a reasoning effort cannot go with thinking \"off\"");
    }
    check_effort(chat_template, thinking.effort);
  } else if (thinking.enabled) {
    check_switch(chat_template, *thinking.enabled, tags);
  }
}

}  // namespace vlm::text
