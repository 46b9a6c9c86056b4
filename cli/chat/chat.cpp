#include "cli/chat/chat.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "cli/chat/line_editor.h"
#include "cli/input/typed_paths.h"
#include "cli/model.h"
#include "cli/reply.h"
#include "cli/support/console.h"
#include "cli/support/failure.h"
#include "cli/support/interrupt.h"
#include "cli/support/text.h"

namespace vlm::cli {
namespace {

constexpr std::string_view kCommands =
    R"(/image PATH   Add an image, a PDF or a URL to the next message (or drag a file in)
/clear        Forget the conversation
/help         Show this
/exit         Leave (or Ctrl-D)
Ctrl-C stops an answer and keeps the conversation.)";

class Chat {
 public:
  explicit Chat(const Options& options)
      : options_(options), attached_(load_pictures(options.images)), engine_(load_model(options)) {}

  /// Acts on what the user entered. False once they ask to leave.
  bool take(std::string_view line) {
    const std::string_view command = line.substr(0, line.find_first_of(" \t\n"));
    if (command == "/exit" || command == "/quit" || command == "/bye") return false;
    if (command == "/help") {
      console::print(kCommands);
    } else if (command == "/clear") {
      turns_.clear();
      attached_.clear();
      console::print("The conversation is forgotten.");
    } else if (command == "/image") {
      const std::vector<std::string> paths = split_paths(line.substr(command.size()));
      if (paths.empty() || std::ranges::count(paths, "-") > 0) fail("/image needs a path or a URL");
      attach(paths);
    } else {
      TextWithPaths message = extract_picture_paths(line);
      if (!message.paths.empty()) {
        attach(message.paths);
      } else if (line.starts_with('/') && line.size() == command.size()) {
        fail("{} is neither a command nor a picture: see /help", command);
      }
      if (!message.text.empty()) ask(std::move(message.text));
    }
    return true;
  }

 private:
  void attach(std::span<const std::string> sources) {
    require_vision(engine_);
    std::vector<Picture> pictures = load_pictures(sources);
    console::print(fmt::format("Added {}.", count_of(pictures.size(), "image")));
    std::ranges::move(pictures, std::back_inserter(attached_));
  }

  /// A question that fails leaves no trace, so a damaged image cannot spoil the next one.
  void ask(std::string text) {
    std::vector<Turn> turns = turns_;
    turns.push_back({"user", std::exchange(attached_, {}), std::move(text)});
    const Result result = reply(engine_, options_, turns, Clock::now());
    const bool was_cancelled = result->finish_reason == VLM_FINISH_CANCELLED;
    if (only_thought(result) || (was_cancelled && result.text().empty())) {
      attached_ = std::move(turns.back().pictures);
      console::print("");
      return;
    }
    // Templates supply the space that an answer starts with.
    turns.push_back(
        {"assistant", {}, std::string(trim(result.text())), std::string(result.reasoning())});
    turns_ = std::move(turns);
  }

  const Options& options_;
  std::vector<Picture> attached_;  ///< For the next message.
  Engine engine_;
  std::vector<Turn> turns_;
};

}  // namespace

void chat(const Options& options) {
  Chat chat(options);
  LineEditor editor;
  console::print("Type a question. /image PATH adds a picture, /help tells more, Ctrl-D leaves.");
  for (;;) {
    clear_interrupt();
    try {
      const std::optional<std::string> line = editor.read();
      if (!line || !chat.take(*line)) return;
    } catch (const Interrupted&) {
      console::clear_status();
    } catch (const Exception& error) {
      const bool is_full = error.status() == VLM_ERROR_LIMIT_EXCEEDED;
      console::report(fmt::format("{}{}", error.what(), is_full ? " (/clear starts afresh)" : ""));
    } catch (const std::runtime_error& error) {
      console::report(error.what());
    }
  }
}

}  // namespace vlm::cli
