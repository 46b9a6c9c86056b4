#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "loaders/store/hub_cache.h"
#include "loaders/store/location.h"

namespace vlm::loaders {

/// Out of the paths in a repository, all that loading `name` needs: a safetensors checkpoint with
/// its configuration and tokenizer, or a GGUF with all its parts and its projector. Throws, with
/// what is on offer, if there is no such model.
std::vector<std::string> choose_hub_files(std::span<const std::string> listing,
                                          const HubName& name);

/// The model in the cache, unless a file that it needs has yet to be downloaded.
std::optional<ModelLocation> find_in_hub_cache(const HubName& name);

}  // namespace vlm::loaders
