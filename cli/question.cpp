#include "cli/question.h"

#include <fmt/core.h>

#include "cli/input/typed_paths.h"
#include "cli/model.h"
#include "cli/reply.h"
#include "cli/support/console.h"

namespace vlm::cli {
namespace {

/// Ollama attaches a path that it finds in the prompt. Here a prompt is only ever text, and the
/// model would describe a picture that it never saw.
void warn_of_path_in(std::string_view prompt) {
  constexpr std::size_t kLongestTypedPrompt = 1000;
  if (prompt.size() > kLongestTypedPrompt) return;
  const std::vector<std::string> paths = extract_picture_paths(prompt).paths;
  if (paths.empty()) return;
  console::report(fmt::format("the model sees only the name {}: show it with --image", paths[0]));
}

}  // namespace

void answer_question(const Options& options) {
  if (options.images.empty()) warn_of_path_in(*options.prompt);
  // Pictures first, so that a mistyped name does not wait for a download.
  const Turn question{"user", load_pictures(options.images), *options.prompt};
  const Engine engine = load_model(options);
  reply(engine, options, {&question, 1}, process_start());
}

}  // namespace vlm::cli
