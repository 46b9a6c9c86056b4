#include "loaders/image/orientation.h"

#include <optional>

#include "loaders/image/bytes.h"

namespace vlm::loaders {
namespace {

constexpr std::string_view kExifPrefix{"Exif\0\0", 6};
constexpr std::uint32_t kOrientationTag = 0x0112;
constexpr std::uint32_t kLongType = 4;
constexpr std::size_t kEntryBytes = 12;  // Tag, type, count and value: 2, 2, 4 and 4 bytes.

std::optional<std::uint32_t> tag_in_exif(std::span<const std::byte> exif) {
  if (has_exif_prefix(exif)) exif = exif.subspan(kExifPrefix.size());
  const std::endian order = text_at(exif, 0, 2) == "MM" ? std::endian::big : std::endian::little;
  const auto field = [&](std::size_t offset, std::size_t size) {
    return integer_at(exif, offset, size, order);
  };
  const std::size_t directory = field(4, 4);
  const std::size_t entries = field(directory, 2);
  for (std::size_t index = 0; index < entries; ++index) {
    const std::size_t entry = directory + 2 + index * kEntryBytes;
    if (field(entry, 2) == kOrientationTag) {
      return field(entry + 8, field(entry + 2, 2) == kLongType ? 4 : 2);
    }
  }
  return std::nullopt;
}

/// As Pillow finds it: an attribute or an element, under the usual prefix. 0 if there is none.
std::uint32_t tag_in_xmp(std::string_view xmp) {
  constexpr std::string_view kName = "tiff:Orientation";
  for (std::size_t at = 0; (at = xmp.find(kName, at)) != std::string_view::npos;) {
    at += kName.size();
    for (const std::string_view lead : {"=\"", ">"}) {
      if (!xmp.substr(at).starts_with(lead) || at + lead.size() == xmp.size()) continue;
      const char digit = xmp[at + lead.size()];
      if (digit >= '0' && digit <= '9') return digit - '0';
    }
  }
  return 0;
}

}  // namespace

Orientation orientation_from_tag(std::uint32_t value) {
  switch (value) {
    case 2: return {.mirror_x = true};
    case 3: return {.mirror_x = true, .mirror_y = true};
    case 4: return {.mirror_y = true};
    case 5: return {.transpose = true};
    case 6: return {.mirror_y = true, .transpose = true};
    case 7: return {.mirror_x = true, .mirror_y = true, .transpose = true};
    case 8: return {.mirror_x = true, .transpose = true};
    default: return {};
  }
}

Orientation orientation_from_metadata(std::span<const std::byte> exif, std::string_view xmp) {
  const std::optional<std::uint32_t> tag = tag_in_exif(exif);
  return orientation_from_tag(tag ? *tag : tag_in_xmp(xmp));
}

bool has_exif_orientation(std::span<const std::byte> exif) { return tag_in_exif(exif).has_value(); }

bool has_exif_prefix(std::span<const std::byte> bytes) {
  return text_at(bytes, 0).starts_with(kExifPrefix);
}

}  // namespace vlm::loaders
