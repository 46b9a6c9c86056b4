#include "cli/model.h"

#include "cli/hub/download.h"
#include "cli/support/console.h"
#include "cli/support/failure.h"
#include "cli/support/interrupt.h"

namespace vlm::cli {

Engine load_model(const ModelOptions& options, bool wants_vision) {
  download_if_missing(options.model, {.offline = options.offline,
                                      .needs_projector = wants_vision && options.mmproj.empty()});

  EngineOptions settings = options.engine;
  settings.model = options.model.c_str();
  settings.mmproj = options.mmproj.empty() ? nullptr : options.mmproj.c_str();
  settings.draft = options.draft.c_str();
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
  return engine;
}

void require_vision(const Engine& engine) {
  if (!engine.info().has_vision) fail("{}", engine.info().why_no_vision);
}

}  // namespace vlm::cli
