#include "cli/conversation.h"

#include <algorithm>
#include <iterator>

#include "cli/input/document.h"
#include "cli/support/failure.h"
#include "cli/support/interrupt.h"

namespace vlm::cli {
namespace {

std::string names_of(std::span<const Picture> pictures) {
  std::string names;
  for (const Picture& picture : pictures) {
    if (!names.ends_with(picture.name)) names += (names.empty() ? "" : " or ") + picture.name;
  }
  return names;
}

}  // namespace

Engine load_model(const Options& options) {
  Engine engine = load_model(options, options.has_images());
  if (options.has_images()) require_vision(engine);
  return engine;
}

Result generate(const Engine& engine, const Options& options, std::span<const Turn> turns,
                const Callbacks& callbacks) {
  std::vector<std::vector<vlm_part>> contents;
  std::vector<vlm_message> messages;
  const auto add = [&](const Turn& turn) {
    std::vector<vlm_part>& parts = contents.emplace_back();
    std::ranges::transform(turn.pictures, std::back_inserter(parts), &Picture::part);
    parts.push_back(text_part(turn.text));
    messages.push_back(message(turn.role, parts, turn.reasoning));
  };
  const Turn system{"system", {}, options.system.value_or("")};
  if (options.system) add(system);
  std::ranges::for_each(turns, add);

  std::vector<const char*> stop;
  std::ranges::transform(options.stop, std::back_inserter(stop), &std::string::c_str);

  Request request = options.request;
  request.messages = messages.data();
  request.message_count = messages.size();
  request.stop = stop.data();
  request.stop_count = stop.size();
  if (!options.reasoning_effort.empty())
    request.reasoning_effort = options.reasoning_effort.c_str();
  if (!options.json_schema.empty()) request.json_schema = options.json_schema.c_str();
  request.cancel = interrupt_flag();
  try {
    return engine.generate(request, callbacks);
  } catch (const Exception& error) {
    // The library has only bytes, so it cannot name the file. Earlier turns have proved sound.
    if (error.status() != VLM_ERROR_BAD_IMAGE) throw;
    fail("{}: {}", names_of(turns.back().pictures), error.what());
  }
}

std::vector<Picture> load_pictures(std::span<const std::string> sources) {
  std::vector<Picture> pictures;
  for (const std::string& source : sources) {
    std::ranges::move(load_pages(source), std::back_inserter(pictures));
  }
  return pictures;
}

}  // namespace vlm::cli
