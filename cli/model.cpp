#include "cli/model.h"

#include <filesystem>

#include "cli/hub/download.h"
#include "cli/support/console.h"
#include "cli/support/interrupt.h"

namespace vlm::cli {
namespace {

Engine create_engine(const Options& options) {
  EngineOptions settings = options.engine;
  settings.model = options.model.c_str();
  settings.mmproj = options.mmproj.empty() ? nullptr : options.mmproj.c_str();
  if (options.verbose) {
    settings.on_log = [](vlm_log_level, const char* text, void*) { console::report(text); };
  } else {
    settings.on_log = [](vlm_log_level level, const char* text, void*) {
      if (level == VLM_LOG_WARNING) console::report(text);
    };
  }
  console::show_status("Loading the model");
  Engine engine(settings);
  console::clear_status();
  throw_if_interrupted();
  return engine;
}

/// Whether a download could supply what is missing. An Ollama name may look like a Hugging Face
/// one, so what counts is where the library finds it.
bool comes_from_hub(const Options& options) {
  if (!options.mmproj.empty() && !std::filesystem::exists(options.mmproj)) return false;
  try {
    return is_in_hub_cache(options.model, locate_model(options.model.c_str())->model);
  } catch (const Exception& error) {
    return error.status() == VLM_ERROR_IO && is_hub_name(options.model);
  }
}

/// Other tools leave a GGUF file in the cache without its vision file.
bool may_lack_projector(const Engine& engine, const Options& options) {
  const bool needs_vision = !options.images.empty() || !options.folder.empty();
  return needs_vision && !engine.info().has_vision &&
         !std::filesystem::is_directory(engine.info().files.model);
}

}  // namespace

Engine load_model(const Options& options) {
  try {
    Engine engine = create_engine(options);
    if (!may_lack_projector(engine, options) || !comes_from_hub(options)) return engine;
  } catch (const Exception& error) {
    if (error.status() != VLM_ERROR_IO || !comes_from_hub(options)) throw;
  }
  download_model(options.model, {.offline = options.offline, .projector = options.mmproj.empty()});
  return create_engine(options);
}

}  // namespace vlm::cli
