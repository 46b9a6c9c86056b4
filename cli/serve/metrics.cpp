#include "cli/serve/metrics.h"

#include "cli/finish_reason.h"

namespace vlm::cli::serve {
namespace {

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP vlm_{0} {2}\n# TYPE vlm_{0} {1}\n", name, type, help);
}

std::string single(std::string_view name, std::string_view help, std::uint64_t value) {
  return heading(name, name.ends_with("_total") ? "counter" : "gauge", help) +
         fmt::format("vlm_{} {}\n", name, value);
}

std::string labelled(std::string_view name, std::string_view help, std::string_view label,
                     const std::map<std::string, double>& values) {
  std::string text = heading(name, "counter", help);
  for (const auto& [key, value] : values) {
    text += fmt::format("vlm_{}{{{}=\"{}\"}} {}\n", name, label, key, value);
  }
  return text;
}

}  // namespace

void Metrics::count_response(Status status) {
  const std::scoped_lock lock(mutex_);
  ++responses_[std::to_string(static_cast<int>(status))];
}

void Metrics::count_answer(const Result& result, double waited_s) {
  const std::scoped_lock lock(mutex_);
  ++answers_[name_of(result->finish_reason)];
  phase_seconds_["image_decode"] += result->image_decode_s;
  phase_seconds_["encode"] += result->encode_s;
  phase_seconds_["prefill"] += result->prefill_s;
  phase_seconds_["decode"] += result->decode_s;
  if (result->token_count == 0) return;

  prompt_tokens_ += result->prompt_count;
  cached_tokens_ += result->cached_count;
  generated_tokens_ += result->token_count;
  drafted_tokens_ += result->drafted_count;
  accepted_tokens_ += result->accepted_count;
  first_token_.add(waited_s + result->first_token_s);
  duration_.add(waited_s + result->first_token_s + result->decode_s);
}

std::string Metrics::text(const Engine& engine, std::size_t request_bytes) const {
  const RequestCounts counts = engine.request_counts();
  const std::uint64_t cache_bytes = engine.cached_bytes();
  const std::scoped_lock lock(mutex_);
  return single("requests_running", "Answers in the batch.", counts.running) +
         single("requests_waiting", "Answers that wait to join the batch.", counts.waiting) +
         single("request_bytes", "The size of the requests under way.", request_bytes) +
         single("cache_bytes", "Memory kept for images and prompts seen before.", cache_bytes) +
         labelled("responses_total", "HTTP responses.", "status", responses_) +
         labelled("answers_total", "Answers that ended.", "finish_reason", answers_) +
         single("prompt_tokens_total", "Tokens of prompts that were answered.", prompt_tokens_) +
         single("cached_tokens_total", "Prompt tokens taken from the cache.", cached_tokens_) +
         single("generated_tokens_total", "Tokens generated.", generated_tokens_) +
         single("drafted_tokens_total", "Tokens that a drafter guessed.", drafted_tokens_) +
         single("accepted_tokens_total", "Guesses that were right.", accepted_tokens_) +
         labelled("phase_seconds_total", "Time that answers spent.", "phase", phase_seconds_) +
         first_token_.text("first_token_seconds", "From a request's arrival to its first token.") +
         duration_.text("answer_seconds", "From a request's arrival to its last token.");
}

void Metrics::Histogram::add(double seconds) {
  for (std::size_t i = 0; i < kBounds.size(); ++i) at_most_[i] += seconds <= kBounds[i];
  ++count_;
  sum_ += seconds;
}

std::string Metrics::Histogram::text(std::string_view name, std::string_view help) const {
  std::string text = heading(name, "histogram", help);
  for (std::size_t i = 0; i < kBounds.size(); ++i) {
    text += fmt::format("vlm_{}_bucket{{le=\"{}\"}} {}\n", name, kBounds[i], at_most_[i]);
  }
  return text +
         fmt::format("vlm_{0}_bucket{{le=\"+Inf\"}} {1}\nvlm_{0}_sum {2}\nvlm_{0}_count {1}\n",
                     name, count_, sum_);
}

}  // namespace vlm::cli::serve
