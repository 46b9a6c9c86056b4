#include "cli/flags/generation_flags.h"

#include <algorithm>

namespace vlm::cli {
namespace {

void add_sampling_flags(Flags& flags, Request& request) {
  flags.add_real("--temp,--temperature", request.temperature, 0, 100);
  flags.add_count("--top-k", request.top_k, 0);
  flags.add_real("--top-p", request.top_p, 0, 1);
  flags.add_real("--min-p", request.min_p, 0, 1);
  flags.add_real("--repeat-penalty", request.repeat_penalty, 0.01F, 100);
  flags.add_real("--presence-penalty", request.presence_penalty, -2, 2);
  flags.add_real("--frequency-penalty", request.frequency_penalty, -2, 2);
}

void add_thinking_flags(Flags& flags, GenerationOptions& options) {
  Request& request = options.request;
  flags.add_choice(
      "--thinking,--reasoning", request.thinking,
      {{"auto", VLM_THINKING_AUTO}, {"on", VLM_THINKING_ON}, {"off", VLM_THINKING_OFF}});
  flags.add_value("--reasoning-effort", [&options](const auto& flag, const auto& text) {
    if (text.empty()) misuse("{} is empty", flag);
    if (text == "none") {
      options.request.thinking = VLM_THINKING_OFF;
    } else if (text != "default") {
      options.reasoning_effort = text;
    }
  });
  flags.add_value("--reasoning-budget", [&request](const auto& flag, const auto& text) {
    const int budget = parse_number(flag, text, -1, Flags::kMostInt);
    if (budget == 0) request.thinking = VLM_THINKING_OFF;
    request.reasoning_budget = std::max(budget, 0);
  });
  flags.add_ignored("--reasoning-format", 1, 1, "reasoning is always kept apart from the answer");
  flags.add_value("--chat-template-kwargs", [](const auto&, const auto&) {
    misuse("a template's variables are not set as JSON: use --thinking and --reasoning-effort");
  });
}

void add_detail_flags(Flags& flags, Request& request) {
  flags.add_count("--max-slices", request.max_slices, 1);
  flags.add_choice("--downsample", request.downsample,
                   {{"4x", 4}, {"16x", 16}, {"4", 4}, {"16", 16}});
  flags.add_value("--image-max-tokens,--image-min-tokens", [](const auto&, const auto&) {
    misuse("an image's tokens are not set by number: use --max-slices");
  });
}

}  // namespace

void add_generation_flags(Flags& flags, GenerationOptions& options) {
  flags.add_count("-n,--max-tokens,--n-predict,--predict", options.request.max_tokens, 1);
  flags.add_list("-r,--stop,--reverse-prompt", options.stop);
  flags.add_switch("--ignore-eos", options.request.ignore_eos);
  add_sampling_flags(flags, options.request);
  add_thinking_flags(flags, options);
  add_detail_flags(flags, options.request);
}

}  // namespace vlm::cli
