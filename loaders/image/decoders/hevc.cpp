#include "loaders/image/decoders/hevc.h"

#include <cstdint>

#include "base/integers.h"

namespace vlm::loaders {
namespace {

/// Reads a unit's fields in turn. Past the end they are zero.
class BitReader {
 public:
  explicit BitReader(std::span<const std::byte> bytes) : rest_(bytes) {}

  Index bits(Index count) {
    Index value = 0;
    for (; count > 0; --count) value = value << 1 | bit();
    return value;
  }

  void skip(Index count) {
    for (; count > 0; --count) bit();
  }

  /// An exponential-Golomb code.
  Index number() {
    Index zeros = 0;
    while (zeros < 32 && bit() == 0) ++zeros;
    return (Index{1} << zeros) - 1 + bits(zeros);
  }

  void skip_numbers(Index count) {
    for (; count > 0; --count) number();
  }

 private:
  Index bit() {
    if (unread_bits_ == 0) {
      // Encoders put a 3 after two zeros, which would otherwise look like the start of a unit.
      const bool may_be_escape = (recent_ & 0xFFFF) == 0;
      next_byte();
      if (may_be_escape && (recent_ & 0xFF) == 3) next_byte();
      unread_bits_ = 8;
    }
    return recent_ >> --unread_bits_ & 1;
  }

  void next_byte() {
    recent_ <<= 8;
    if (rest_.empty()) return;
    recent_ |= std::to_integer<std::uint32_t>(rest_.front());
    rest_ = rest_.subspan(1);
  }

  std::span<const std::byte> rest_;
  std::uint32_t recent_ = 0xFFFF;
  int unread_bits_ = 0;
};

void skip_profiles(BitReader& reader, Index sub_layers) {
  constexpr Index kProfileBits = 88;
  constexpr Index kLevelBits = 8;
  reader.skip(kProfileBits + kLevelBits);
  Index more = sub_layers > 0 ? 2 * (8 - sub_layers) : 0;
  for (Index layer = 0; layer < sub_layers; ++layer) {
    more += reader.bits(1) * kProfileBits;
    more += reader.bits(1) * kLevelBits;
  }
  reader.skip(more);
}

}  // namespace

// The fields are those of ITU-T H.265, 7.3.2.2.
bool is_impossible_hevc_sequence(std::span<const std::byte> unit) {
  constexpr Index kSequenceType = 33;
  constexpr Index kChroma444 = 3;
  constexpr Index kLargestBlock = 6;
  BitReader reader(unit);
  reader.skip(1);
  if (reader.bits(6) != kSequenceType || reader.bits(6) != 0) return false;  // Or another layer's.
  reader.skip(3 + 4);  // Temporal id, and the id of its video parameter set.
  const Index sub_layers = reader.bits(3);
  reader.skip(1);
  skip_profiles(reader, sub_layers);
  reader.skip_numbers(1);  // Its id.
  if (reader.number() == kChroma444) reader.skip(1);
  const Index width = reader.number();
  const Index height = reader.number();
  if (reader.bits(1) != 0) reader.skip_numbers(4);  // The crop.
  reader.skip_numbers(3);                           // Bit depths, and the width of picture counts.
  reader.skip_numbers(3 * (reader.bits(1) != 0 ? sub_layers + 1 : 1));  // Buffering.

  // Each size is the logarithm of a side.
  const Index least_block = 3 + reader.number();
  const Index most_block = least_block + reader.number();
  const Index least_transform = 2 + reader.number();
  const Index most_transform = least_transform + reader.number();
  const Index inter_depth = reader.number();
  const Index intra_depth = reader.number();
  const Index most_depth = most_block - least_transform;
  return most_block > kLargestBlock || (width | height) % (Index{1} << least_block) != 0 ||
         least_transform > least_block || most_transform > most_block || inter_depth > most_depth ||
         intra_depth > most_depth;
}

}  // namespace vlm::loaders
