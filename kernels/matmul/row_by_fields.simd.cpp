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

  if (has_e4m3_codes(matrix)) return multiply_row<RowsReader<8>, E4M3Codes>(product);
  if (split.type == CodeType::Level && split.layout == CodeLayout::Rows) {
    return size == 16 ? multiply_row<RowsReader<4>, LevelCodes<16>>(product)
                      : multiply_row<RowsReader<4>, LevelCodes<32>>(product);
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
