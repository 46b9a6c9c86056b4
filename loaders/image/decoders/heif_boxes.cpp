#include "loaders/image/decoders/heif_boxes.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "loaders/image/bytes.h"

namespace vlm::loaders {
namespace {

using Bytes = std::span<const std::byte>;
using Visitor = FunctionRef<void(Bytes)>;

/// Reads big-endian fields in turn. Past the end they are zero or empty.
struct Reader {
  Bytes rest;

  Bytes take(std::uint64_t size) {
    const Bytes taken = rest.first(std::min<std::uint64_t>(size, rest.size()));
    rest = rest.subspan(taken.size());
    return taken;
  }

  std::uint64_t integer(std::uint64_t size) {
    std::uint64_t value = 0;
    for (const std::byte next : take(size)) value = value << 8 | std::to_integer<unsigned>(next);
    return value;
  }
};

/// The content of each box of this type among `boxes`.
std::vector<Bytes> find_boxes(Bytes boxes, std::string_view type) {
  constexpr std::uint64_t kToTheEnd = 0;
  constexpr std::uint64_t kLongSize = 1;
  std::vector<Bytes> found;
  for (Reader reader{boxes}; !reader.rest.empty();) {
    const std::size_t left = reader.rest.size();
    std::uint64_t size = reader.integer(4);
    const bool is_wanted = text_at(reader.take(4), 0) == type;
    if (size == kLongSize) size = reader.integer(8);
    if (size == kToTheEnd) size = left;
    const Bytes content = reader.take(size - (left - reader.rest.size()));
    if (is_wanted) found.push_back(content);
  }
  return found;
}

Bytes find_box(Bytes boxes, std::string_view type) {
  const std::vector<Bytes> found = find_boxes(boxes, type);
  return found.empty() ? Bytes() : found.back();
}

Bytes metadata_boxes(Bytes file) {
  Reader meta{find_box(file, "meta")};
  meta.take(4);  // Version and flags.
  return meta.rest;
}

Bytes property_boxes(Bytes file) {
  return find_box(find_box(metadata_boxes(file), "iprp"), "ipco");
}

void visit_settings(Bytes hvcc, Visitor visit) {
  constexpr std::size_t kFixedBytes = 22;
  Reader reader{hvcc};
  reader.take(kFixedBytes);
  for (std::uint64_t arrays = reader.integer(1); arrays > 0; --arrays) {
    reader.take(1);  // The units' type, which each repeats.
    for (std::uint64_t units = reader.integer(2); units > 0 && !reader.rest.empty(); --units) {
      visit(reader.take(reader.integer(2)));
    }
  }
}

/// Each unit follows its size. Data that does not divide so never reaches the decoder.
void visit_extent(Bytes data, Visitor visit) {
  std::vector<Bytes> units;
  for (Reader reader{data}; !reader.rest.empty();) {
    const std::uint64_t size = reader.integer(4);
    if (size > reader.rest.size()) return;
    if (size > 0) units.push_back(reader.take(size));
  }
  for (const Bytes unit : units) visit(unit);
}

void visit_items(Bytes file, Visitor visit) {
  const Bytes inline_data = find_box(metadata_boxes(file), "idat");
  Reader iloc{find_box(metadata_boxes(file), "iloc")};
  const std::uint64_t version = iloc.integer(4) >> 24;
  const std::uint64_t widths = iloc.integer(2);
  const std::uint64_t offset_width = widths >> 12;
  const std::uint64_t length_width = widths >> 8 & 15;
  const std::uint64_t base_width = widths >> 4 & 15;
  const std::uint64_t index_width = version > 0 ? widths & 15 : 0;
  const std::uint64_t id_width = version > 1 ? 4 : 2;
  if (length_width == 0) return;

  // Items that overlap could otherwise cost the square of the file's size.
  std::uint64_t allowance = 2 * file.size();
  for (std::uint64_t items = iloc.integer(id_width); items > 0 && !iloc.rest.empty(); --items) {
    iloc.take(id_width);
    const bool is_inline = version > 0 && (iloc.integer(2) & 15) == 1;
    iloc.take(2);  // The index of the file that holds it.
    const std::uint64_t base = iloc.integer(base_width);
    for (std::uint64_t extents = iloc.integer(2); extents > 0 && !iloc.rest.empty(); --extents) {
      iloc.take(index_width);
      Reader source{is_inline ? inline_data : file};
      source.take(base + iloc.integer(offset_width));
      const Bytes data = source.take(std::min(iloc.integer(length_width), allowance));
      allowance -= data.size();
      visit_extent(data, visit);
    }
  }
}

}  // namespace

bool heif_turns_pictures(Bytes file) {
  const auto turns = [](Bytes irot) { return (Reader{irot}.integer(1) & 3) != 0; };
  const Bytes properties = property_boxes(file);
  return !find_boxes(properties, "imir").empty() ||
         std::ranges::any_of(find_boxes(properties, "irot"), turns);
}

void visit_hevc_units(Bytes file, Visitor visit) {
  const std::vector<Bytes> settings = find_boxes(property_boxes(file), "hvcC");
  for (const Bytes hvcc : settings) visit_settings(hvcc, visit);
  if (!settings.empty()) visit_items(file, visit);
}

}  // namespace vlm::loaders
