#include "loaders/image/decoders/png_metadata.h"

#include <zlib.h>

#include <charconv>
#include <string>
#include <vector>

#include "loaders/image/bytes.h"

namespace vlm::loaders {
namespace {

/// Pillow's limit for a text that is compressed.
constexpr std::size_t kMostTextBytes = 1 << 20;

/// What follows the first `count` occurrences of `separator`.
std::string_view after(std::string_view text, char separator, int count) {
  for (; count > 0; --count) {
    const std::size_t at = text.find(separator);
    text = at == std::string_view::npos ? std::string_view() : text.substr(at + 1);
  }
  return text;
}

/// Empty if the zlib stream is damaged or too long.
std::string inflate_text(std::string_view stream) {
  std::string text(kMostTextBytes, '\0');
  uLongf size = text.size();
  const int status = uncompress(reinterpret_cast<Bytef*>(text.data()), &size,
                                reinterpret_cast<const Bytef*>(stream.data()), stream.size());
  text.resize(status == Z_OK ? size : 0);
  return text;
}

struct TextChunk {
  std::string_view type;
  std::string_view data;  ///< What follows the keyword.

  std::string text() const {
    if (type == "tEXt" || data.size() < 2) return std::string(data);
    if (type == "zTXt") return inflate_text(data.substr(1));
    // iTXt has a flag and a method of compression, a language and a translated keyword.
    const std::string_view stored = after(data.substr(2), '\0', 2);
    return data[0] == '\0' ? std::string(stored) : inflate_text(stored);
  }
};

/// ImageMagick writes three lines of heading, and then lines of hexadecimal digits.
std::vector<std::byte> read_raw_profile(std::string_view profile) {
  std::string digits(after(profile, '\n', 3));
  std::erase(digits, '\n');
  std::vector<std::byte> bytes;
  for (std::size_t at = 0; at + 1 < digits.size(); at += 2) {
    unsigned char value = 0;
    std::from_chars(&digits[at], &digits[at + 2], value, 16);
    bytes.push_back(std::byte{value});
  }
  return bytes;
}

}  // namespace

Orientation read_png_orientation(std::span<const std::byte> file) {
  constexpr std::size_t kSignatureBytes = 8;
  constexpr std::size_t kFrameBytes = 12;  // Length, type and, after the data, a checksum.
  std::span<const std::byte> exif;
  TextChunk profile;
  TextChunk xmp;
  for (std::size_t chunk = kSignatureBytes; chunk + kFrameBytes <= file.size();) {
    const std::size_t length = integer_at(file, chunk, 4, std::endian::big);
    const std::string_view type = text_at(file, chunk + 4, 4);
    if (type == "IEND" || length > file.size() - chunk - kFrameBytes) break;
    if (type == "eXIf" && exif.empty()) exif = file.subspan(chunk + 8, length);
    if (type == "tEXt" || type == "zTXt" || type == "iTXt") {
      const std::string_view data = text_at(file, chunk + 8, length);
      const std::string_view keyword = data.substr(0, data.find('\0'));
      if (keyword == "Raw profile type exif") profile = {type, after(data, '\0', 1)};
      if (keyword == "XML:com.adobe.xmp") xmp = {type, after(data, '\0', 1)};
    }
    chunk += length + kFrameBytes;
  }
  if (!exif.empty()) return orientation_from_metadata(exif, xmp.text());
  return orientation_from_metadata(read_raw_profile(profile.text()), xmp.text());
}

}  // namespace vlm::loaders
