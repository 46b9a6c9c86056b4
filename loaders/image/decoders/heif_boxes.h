#pragma once

#include <cstddef>
#include <span>

#include "base/function_ref.h"

// What libheif's API does not tell of a file. Whatever is malformed is left for it to report.

namespace vlm::loaders {

/// Whether the container rotates or mirrors any of its pictures.
bool heif_turns_pictures(std::span<const std::byte> file);

/// Visits each HEVC unit that a decoder could be given, from the codec's settings and from items.
void visit_hevc_units(std::span<const std::byte> file,
                      FunctionRef<void(std::span<const std::byte>)> visit);

}  // namespace vlm::loaders
