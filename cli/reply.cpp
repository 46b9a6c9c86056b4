#include "cli/reply.h"

#include <fmt/core.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <string>
#include <utility>

#include "cli/answer_json.h"
#include "cli/support/console.h"
#include "cli/support/file.h"
#include "cli/support/text.h"

namespace vlm::cli {
namespace {

/// Standard output. A pipe or a file gets the model's very bytes; a terminal, none that it obeys.
class AnswerStream {
 public:
  bool has_begun() const { return has_begun_; }
  bool is_terminal() const { return is_terminal_; }

  void write(std::string_view text) {
    if (text.empty()) return;
    console::clear_status();
    file_.write(is_terminal_ ? escape_controls(text) : text);
    has_begun_ = true;
    line_is_open_ = !text.ends_with('\n');
  }

  void end_line() {
    if (line_is_open_) write("\n");
  }

 private:
  File file_ = File::standard_output();
  bool is_terminal_ = isatty(STDOUT_FILENO) != 0;
  bool has_begun_ = false;
  bool line_is_open_ = false;
};

/// Standard error's view of the reasoning, which an empty line sets off from what follows.
class ReasoningStream {
 public:
  bool has_begun() const { return has_begun_; }

  void write(std::string_view text) {
    console::print_aside(text);
    has_begun_ = true;
    ending_ = text.ends_with('\n') ? "\n" : "\n\n";
  }

  void end() {
    if (!ending_.empty()) console::print_aside(std::exchange(ending_, {}));
  }

 private:
  bool has_begun_ = false;
  std::string_view ending_;
};

void show_progress(vlm_phase phase, std::int64_t done, std::int64_t total) {
  switch (phase) {
    case VLM_PHASE_IMAGE_DECODE:
      return console::show_status(fmt::format("Decoding: {}/{} images", done, total));
    case VLM_PHASE_ENCODE:
      return console::show_status(fmt::format("Looking: {}/{} views", done, total));
    case VLM_PHASE_PREFILL:
      return console::show_status(fmt::format("Reading: {}/{} tokens", done, total));
    case VLM_PHASE_GENERATE: return console::show_status(fmt::format("Answering: {} tokens", done));
  }
}

void explain_silence(vlm_finish_reason reason) {
  if (reason == VLM_FINISH_LENGTH) {
    console::report(fmt::format("the model ran out of tokens while thinking: {}", kThinkingAdvice));
  } else if (reason == VLM_FINISH_STOP) {
    console::report("the model stopped before it answered: --json shows its reasoning");
  }
}

std::string describe_timings(const Result& result, double first_token_s) {
  std::string line = fmt::format("First token {:.2f} s (", first_token_s);
  if (result->encode_s > 0) {
    line += fmt::format("image {:.2f}, vision {:.2f}, ", result->image_decode_s, result->encode_s);
  }
  line += fmt::format("{} prompt tokens {:.2f}); {}", result->prompt_count - result->cached_count,
                      result->prefill_s, count_of(result->token_count, "token"));
  if (result->token_count > 1) {
    line += fmt::format(" at {:.1f}/s",
                        static_cast<double>(result->token_count - 1) / result->decode_s);
  }
  if (result->drafted_count > 0) {
    line +=
        fmt::format(", {} of {} drafted accepted", result->accepted_count, result->drafted_count);
  }
  if (result->finish_reason == VLM_FINISH_LENGTH) line += ", cut short by -n or the context";
  return line;
}

}  // namespace

Result reply(const Engine& engine, const Options& options, std::span<const Turn> turns,
             Clock::time_point start) {
  AnswerStream answer;
  ReasoningStream reasoning;
  const bool is_watched = console::is_terminal() || options.verbose;
  Callbacks callbacks;
  if (!options.json) {
    callbacks.on_text = [&](std::string_view text) {
      reasoning.end();
      answer.write(text);
    };
    if (is_watched) callbacks.on_reasoning = [&](std::string_view text) { reasoning.write(text); };
  }
  callbacks.on_progress = [&](vlm_phase phase, std::int64_t done, std::int64_t total) {
    // The status line would be drawn over the answer, even one that arrives through a pipe.
    if (!answer.has_begun() && !reasoning.has_begun()) show_progress(phase, done, total);
  };

  const double waited_s = seconds_since(start);
  Result result = [&] {
    try {
      return generate(engine, options, turns, callbacks);
    } catch (const Exception&) {
      reasoning.end();
      answer.end_line();
      throw;
    }
  }();
  console::clear_status();
  reasoning.end();
  if (options.json) {
    const bool ascii_only = answer.is_terminal();
    answer.write(answer_json(engine.info(), result, waited_s).dump(-1, ' ', ascii_only));
  }
  answer.end_line();
  if (!options.json && only_thought(result)) explain_silence(result->finish_reason);
  if (result->token_count > 0 && is_watched) {
    console::print(describe_timings(result, waited_s + result->first_token_s));
  }
  return result;
}

}  // namespace vlm::cli
