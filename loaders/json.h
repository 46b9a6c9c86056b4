#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>

#include "loaders/metadata.h"

namespace vlm::loaders {

/// Reads a JSON object, and keeps no view of `text`. `source` names it in errors.
Metadata parse_json(std::span<const std::byte> text, const std::string& source);

Metadata read_json(const std::filesystem::path& path);

}  // namespace vlm::loaders
