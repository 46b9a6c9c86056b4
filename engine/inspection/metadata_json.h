#pragma once

#include <cstddef>
#include <string>

#include "loaders/metadata.h"

namespace vlm::engine {

/// As vlm_inspection_metadata() describes.
std::string to_json(const loaders::Metadata& metadata, std::size_t longest_list);

}  // namespace vlm::engine
