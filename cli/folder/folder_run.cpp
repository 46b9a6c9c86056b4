#include "cli/folder/folder_run.h"

#include <fcntl.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <nlohmann/json.hpp>
#include <thread>
#include <vector>

#include "cli/answer_json.h"
#include "cli/conversation.h"
#include "cli/folder/caption.h"
#include "cli/folder/fingerprint.h"
#include "cli/folder/journal.h"
#include "cli/input/document.h"
#include "cli/model.h"
#include "cli/support/console.h"
#include "cli/support/failure.h"
#include "cli/support/interrupt.h"
#include "cli/support/progress_bar.h"
#include "cli/support/text.h"

namespace vlm::cli {
namespace {

/// Calls `work` for each index on several threads. The first exception cancels the others' work,
/// and is rethrown once they have stopped.
void run_in_parallel(std::size_t count, std::size_t threads,
                     const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  std::atomic_flag has_failed;
  std::exception_ptr failure;
  const auto take_work = [&] {
    try {
      for (std::size_t index = next++; index < count && !interrupted(); index = next++) work(index);
    } catch (...) {
      if (!has_failed.test_and_set()) failure = std::current_exception();
      interrupt();
    }
  };
  std::vector<std::jthread> workers;
  while (workers.size() < std::min(threads, count)) workers.emplace_back(take_work);
  workers.clear();
  if (failure) std::rethrow_exception(failure);
  throw_if_interrupted();
}

/// A refusal would otherwise come as an error for each image. A request that is already cancelled
/// is checked, and does no work.
void check_schema(const Engine& engine, const std::string& json_schema) {
  constexpr std::int32_t kAnyToken = 0;
  Cancel cancel;
  cancel.set();
  Request request;
  request.prompt_ids = &kAnyToken;
  request.prompt_count = 1;
  request.json_schema = json_schema.c_str();
  request.cancel = cancel.get();
  engine.generate(request);
}

bool wants_table(const Options& options) {
  if (!ascii_lower(options.output).ends_with(".csv")) return false;
  if (options.json_schema.empty()) {
    throw UsageError(
        "a .csv --output takes its columns from --json-schema: give one, or use .jsonl");
  }
  if (options.captions) throw UsageError("--captions needs a .jsonl --output");
  return true;
}

class FolderRun {
 public:
  FolderRun(const Engine& engine, const Options& options, Journal& journal, std::size_t done,
            std::size_t total)
      : engine_(engine),
        options_(options),
        journal_(journal),
        done_(done),
        bar_(options.folder, ProgressBar::Unit::Items, done, total) {}

  std::size_t failures() const { return failures_; }
  std::size_t unanswered() const { return unanswered_; }

  /// Several threads may call it at once.
  void process(const Page& page) {
    std::string error = page.error;
    const std::optional<Result> result = error.empty() ? ask(page, error) : std::nullopt;
    if (result ? (*result)->finish_reason == VLM_FINISH_CANCELLED : interrupted()) return;

    if (result && !options_.json_schema.empty() && (*result)->finish_reason == VLM_FINISH_LENGTH) {
      error = fmt::format("the answer was cut short after {}: raise --max-tokens or --context",
                          count_of((*result)->token_count, "token"));
    }

    const std::scoped_lock lock(mutex_);
    if (result && error.empty()) {
      journal_.add_answer(page, answer_json(engine_.info(), *result, /*waited_s=*/0));
      if (options_.captions) write_caption(page, result->text());
      if (only_thought(*result)) ++unanswered_;
    } else {
      journal_.add_error(page, error);
      ++failures_;
    }
    bar_.update(++done_);
  }

 private:
  std::optional<Result> ask(const Page& page, std::string& error) const {
    try {
      const Document document(File(page.path, O_RDONLY));
      const Turn turn{"user", {document.page(std::max(page.id.page - 1, 0))}, *options_.prompt};
      return generate(engine_, options_, {&turn, 1});
    } catch (const Exception& exception) {
      // A setting that the model refuses would fail for every file alike.
      if (exception.status() == VLM_ERROR_INVALID_ARGUMENT) throw;
      error = exception.what();
    } catch (const std::runtime_error& exception) {
      error = exception.what();
    }
    return std::nullopt;
  }

  const Engine& engine_;
  const Options& options_;
  std::mutex mutex_;  ///< Guards the rest.
  Journal& journal_;
  std::size_t done_;
  std::size_t failures_ = 0;
  std::size_t unanswered_ = 0;
  ProgressBar bar_;
};

}  // namespace

void answer_folder(const Options& options) {
  const bool is_table = wants_table(options);
  const std::vector<Page> pages = scan_folder(options.folder);
  if (pages.empty()) fail("{} holds no images or PDFs", options.folder);
  const Engine engine = load_model(options);
  if (!options.json_schema.empty()) check_schema(engine, options.json_schema);
  Journal journal(options.output, make_fingerprint(engine.info(), options), pages,
                  is_table ? std::optional(Table(options.json_schema)) : std::nullopt);

  std::vector<const Page*> waiting;
  for (const Page& page : pages) {
    if (!journal.has_record(page.id)) {
      waiting.push_back(&page);
    } else if (options.captions) {
      // The last run may have stopped between a record and its caption.
      write_caption(page, journal.text_of_answer(page.id));
    }
  }

  const std::size_t earlier = pages.size() - waiting.size();
  FolderRun run(engine, options, journal, earlier, pages.size());
  // While one batch is answered, the other threads decode the images of the next.
  run_in_parallel(waiting.size(), 2 * engine.info().max_batch,
                  [&](std::size_t index) { run.process(*waiting[index]); });
  journal.put_in_order();

  if (run.unanswered() > 0) {
    console::report(fmt::format("{} got reasoning and no answer: {}",
                                count_of(run.unanswered(), "image"), kThinkingAdvice));
  }
  if (run.failures() > 0) {
    fail("{} of {} failed: see \"error\" in {}; the same command tries those again", run.failures(),
         count_of(pages.size(), "image"), options.output);
  }
  if (console::is_terminal() || options.verbose) {
    console::print(fmt::format("{} in {:.1f} s, and {} from before",
                               count_of(waiting.size(), "answer"), seconds_since(process_start()),
                               earlier));
  }
}

}  // namespace vlm::cli
