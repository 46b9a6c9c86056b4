// One row's products with the usual split matrices, for which a Stage would not repay its stores.

#include "kernels/formats/fields.h"
#include "kernels/matmul/stream_pass.h"

namespace vlm::kernels::VLM_ISA {
namespace {

struct RowProduct {
  const Strip& strip;
  const BlockedRows& input;
  Ahead& ahead;
  float* sums;
  int group_shift;  ///< From a column to its group.
};

template <class Reader, class Group>
[[gnu::noinline]] bool multiply_row(const RowProduct& product) {
  const Strip& strip = product.strip;
  const SplitLayout& split = strip.matrix->split;
  const int shift = product.group_shift;
  const Index end = strip.col + strip.cols;
  const Levels levels = split.levels;  // A copy cannot alias the sums, so it stays in registers.
  Reader reader(strip, 0);
  Ahead ahead = product.ahead;
  Pass<1> pass(product.input, product.sums, strip.col);
  alignas(kCacheLine) std::array<float, kMostScales * kLanes> scales, offsets;
  for (Index col = strip.col; col < end;) {
    const Index first_group = col >> shift;
    const Index groups = min(kMostScales, ((end - 1) >> shift) + 1 - first_group);
    read_scales(strip, (first_group << shift) - strip.col, Index{1} << shift, groups,
                excess_of(split), scales.data(), offsets.data());
    for (const Index last = min(end, (first_group + groups) << shift); col < last; pass.flush()) {
      for (const Index stop = min(last, col + kLongestStep); col < stop; col += kBlockSize) {
        const CodeWords words = reader.read(ahead);
        unroll<kBlockSize / Group::kSize>([&](auto part) VLM_LAMBDA {
          constexpr int kFirst = part * Group::kSize;
          const Index index = ((col + kFirst) >> shift) - first_group;
          pass.add(kFirst, read_group<Group>(&words[kFirst / 4], &scales[index * kLanes],
                                             &offsets[index * kLanes], &levels));
        });
        pass.advance(kBlockSize);
      }
    }
  }
  product.ahead = ahead;
  return true;
}

bool has_e2m1_levels(const SplitLayout& split) {
  bool equal = true;
  unroll<16>([&](auto code)
                 VLM_LAMBDA { equal &= split.levels.values[code] == kE2M1Levels.values[code]; });
  return equal;
}

/// Whether each group of a whole strip has a byte of `type` for its scale, in rows that can be
/// loaded 16 bytes at a time.
bool has_scale_bytes(const Strip& strip, EntryType type, Index group_cols) {
  const WeightMatrix& matrix = *strip.matrix;
  const Grid& grid = matrix.split.scales;
  const Index end_row = matrix.first_row + strip.row + kLanes;
  return grid.type == type && matrix.split.group_cols == group_cols && grid.block_rows == 1 &&
         grid.group_stride == 1 && grid.row_stride * group_cols == matrix.cols &&
         !matrix.row_factors && matrix.cols % kBlockSize == 0 &&
         strip.row + kLanes <= matrix.rows &&
         end_row * grid.row_stride + 16 <= std::ssize(grid.bytes);
}

/// NVFP4 and the MX formats have so many scales that read_scales() would take a third of the time,
/// with nothing being fetched. So this reads them along with the codes.
template <class Reader, class Group, EntryType Type>
[[gnu::noinline]] bool multiply_microscaled_row(const RowProduct& product) {
  const Strip& strip = product.strip;
  if (!has_scale_bytes(strip, Type, Group::kSize)) return multiply_row<Reader, Group>(product);
  constexpr int kGroups = kBlockSize / Group::kSize;
  const SplitLayout& split = strip.matrix->split;
  const F32 factor = splat(split.factor);
  const Index stride = split.scales.row_stride;
  Blocks scales{split.scales.bytes.data() + (strip.matrix->first_row + strip.row) * stride +
                    strip.col / Group::kSize,
                stride};
  const std::byte* next_scales = scales.data + kLanes * stride;
  Reader reader(strip, 0);
  Ahead ahead = product.ahead;
  Pass<1> pass(product.input, product.sums, strip.col);
  for (Index left = strip.cols; left > 0; left -= kLongestStep, pass.flush()) {
    const Quad bytes = scales.words(0);
    scales.data += kLongestStep / Group::kSize;
    fetch_in_order<kLanes * kLongestStep / Group::kSize>(next_scales);
    for (int block = 0; block < min(left, kLongestStep) / kBlockSize; ++block) {
      const CodeWords words = reader.read(ahead);
      const U32 entries = bits_from(bytes.data(), 8 * kGroups * block);
      unroll<kGroups>([&](auto part) VLM_LAMBDA {
        constexpr int kFirst = part * Group::kSize;
        const U32 entry = entries >> 8 * part;
        const F32 scale = (Type == EntryType::E4M3 ? low_e4m3(entry) : low_e8m0(entry)) * factor;
        pass.add(kFirst,
                 read_group<Group>(&words[kFirst / 4], reinterpret_cast<const float*>(&scale),
                                   nullptr, &kE2M1Levels));
      });
      pass.advance(kBlockSize);
    }
  }
  product.ahead = ahead;
  return true;
}

template <class Reader>
bool multiply_integers(const RowProduct& product) {
  return multiply_row<Reader, Codes<Reader::kBits, 32>>(product);
}

}  // namespace

bool multiply_row_by_fields(const Strip& strip, const BlockedRows& input, Ahead& ahead,
                            float* sums) {
  const WeightMatrix& matrix = *strip.matrix;
  const SplitLayout& split = matrix.split;
  const bool one_group =
      !split.groups_cross_rows && (!matrix.is_split() || split.group_cols >= matrix.cols);
  const Index size = one_group ? Index{1} << 40 : split.group_cols;
  if ((size & (size - 1)) != 0 || (split.groups_cross_rows && (matrix.cols & (size - 1)) != 0))
    return false;
  const RowProduct product{strip, input, ahead, sums, __builtin_ctzll(size)};

  if (has_e4m3_codes(matrix))
    return multiply_microscaled_row<RowsReader<8>, E4M3Codes, EntryType::E8M0>(product);
  if (split.type == CodeType::Level && split.layout == CodeLayout::Rows && has_e2m1_levels(split)) {
    return size == 16
               ? multiply_microscaled_row<RowsReader<4>, LevelCodes<16>, EntryType::E4M3>(product)
               : multiply_microscaled_row<RowsReader<4>, LevelCodes<32>, EntryType::E8M0>(product);
  }
  if (size < 32) return false;
  if (split.type == CodeType::Level) {
    return split.layout == CodeLayout::SwappedPairs &&
           multiply_row<SwappedPairsReader, LevelCodes<32>>(product);
  }
  if (split.layout == CodeLayout::Words && split.bits >= 4) {
    return split.bits == 4 ? multiply_integers<WordsReader<4>>(product)
                           : multiply_integers<WordsReader<8>>(product);
  }
  if (split.layout != CodeLayout::Rows || split.bits < 4) return false;
  with_one_of<4, 8, 5, 6>(
      split.bits, [&](auto bits) VLM_LAMBDA { multiply_integers<RowsReader<bits>>(product); });
  return true;
}

}  // namespace vlm::kernels::VLM_ISA
