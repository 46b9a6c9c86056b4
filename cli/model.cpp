#include "cli/model.h"

#include "cli/hub/download.h"
#include "cli/support/console.h"
#include "cli/support/failure.h"
#include "cli/support/interrupt.h"

namespace vlm::cli {

Engine load_model(const Options& options) {
  const bool needs_vision = !options.images.empty() || !options.folder.empty();
  download_if_missing(options.model, {.offline = options.offline,
                                      .needs_projector = needs_vision && options.mmproj.empty()});

  EngineOptions settings = options.engine;
  settings.model = options.model.c_str();
  settings.mmproj = options.mmproj.empty() ? nullptr : options.mmproj.c_str();
  settings.on_log = [](vlm_log_level level, const char* text, void*) {
    if (level == VLM_LOG_WARNING) console::report(text);
  };
  if (options.verbose) {
    settings.on_log = [](vlm_log_level, const char* text, void*) { console::report(text); };
  }
  console::show_status("Loading the model");
  Engine engine(settings);
  console::clear_status();
  throw_if_interrupted();
  if (needs_vision) require_vision(engine);
  return engine;
}

void require_vision(const Engine& engine) {
  if (!engine.info().has_vision) fail("{}", engine.info().why_no_vision);
}

}  // namespace vlm::cli
