#pragma once

#include <optional>
#include <string_view>

#include "loaders/store/location.h"

namespace vlm::loaders {

/// Looks for [HOST/][NAMESPACE/]MODEL[:TAG] in OLLAMA_MODELS, or else in the user's store and then
/// the Linux service's.
std::optional<ModelLocation> find_in_ollama(std::string_view name);

}  // namespace vlm::loaders
