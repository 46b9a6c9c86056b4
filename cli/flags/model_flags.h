#pragma once

#include <string_view>

#include "cli/flags/flags.h"
#include "cli/model.h"

namespace vlm::cli {

inline constexpr std::string_view kModelHelp = R"(Model:
  -m, --model MODEL       A GGUF file, a checkpoint folder, an Ollama name, or a
                          Hugging Face OWNER/REPO[:QUANT], which is downloaded
                          (default: HuggingFaceTB/SmolVLM-256M-Instruct)
  --mmproj FILE           The vision file (default: the one beside the model)
  --offline               Never download a model
  -t, --threads N         Threads (default: one for each core)
  -c, --context N         The most tokens in prompt and answer (default: the model's)
  --vision-blocks N       Run only the first N blocks of the vision tower
  --precision KIND        fast (the default), or exact for f32 throughout
  --cache-format KIND     f32, f16 (the default), int8 or int8-hadamard
  --draft KIND            Guess tokens ahead, for the same answer sooner: auto (the
                          default), off, lookup, or a drafter's path
  --draft-tokens N        Guess N at a time (default: as many as pay)
)";

/// Those of kModelHelp, --verbose, and llama.cpp's flags that need no counterpart.
void add_model_flags(Flags& flags, ModelOptions& options);

}  // namespace vlm::cli
