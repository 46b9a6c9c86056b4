#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace vlm::loaders {

/// What turns a stored picture upright: the mirrorings first, then the transposition.
struct Orientation {
  bool mirror_x = false;
  bool mirror_y = false;
  bool transpose = false;

  bool operator==(const Orientation&) const = default;
};

/// From the value of TIFF's and EXIF's Orientation tag. Viewers ignore a value outside 1 to 8.
Orientation orientation_from_tag(std::uint32_t value);

/// From a block of EXIF data, with or without its "Exif" prefix, and if that does not say, from an
/// XMP packet. Either may be empty. Viewers ignore a damaged block.
Orientation orientation_from_metadata(std::span<const std::byte> exif, std::string_view xmp);

bool has_exif_orientation(std::span<const std::byte> exif);

/// What starts EXIF data in a JPEG file, and in files converted from one without care.
bool has_exif_prefix(std::span<const std::byte> bytes);

}  // namespace vlm::loaders
