// A few rows' products with AWQ's weights. A strip has only a few bytes of each column, so this
// takes the eight strips that a whole vector covers, and sorts out their rows once they are sums.

#include "kernels/formats/fields.h"
#include "kernels/matmul/stream_pass.h"

namespace vlm::kernels::VLM_ISA {
namespace {

constexpr Index kMostBlocks = kLongestStep / kBlockSize;
static_assert(kMostBlocks <= kAwqStrips);

using Products = std::array<I32, kAwqStrips>;

using Bytes = std::uint8_t __attribute__((vector_size(kLanes * 4)));
using Halves = std::uint16_t __attribute__((vector_size(kLanes * 4)));

/// In each 16 bytes, the elements of the lower or upper halves of `a` and `b` in turn.
template <class Vector, int Upper>
VLM_INLINE U32 zip(U32 a, U32 b) {
  return as<U32>(shuffle(as<Vector>(a), as<Vector>(b), [](int i) {
    constexpr int kRun = std::is_same_v<Vector, Bytes> ? 16 : 8;
    return i / kRun * kRun + Upper * kRun / 2 + i % kRun / 2 + i % 2 * kRun * kLanes / 4;
  }));
}

/// Lane 4q + b of sums[2v + n] is for nibble n of byte b of the column's word 4q + v.
VLM_INLINE Products in_row_order(const Products& sums) {
  // First each word's eight rows come together, in order of q.
  Products words;
  unroll<kAwqStrips>([&]<int I>(Constant<I>) VLM_LAMBDA {
    words[I] = shuffle(sums[I / 2 * 2], sums[I / 2 * 2 + 1], [](int lane) {
      const int place = I % 2 * kLanes + lane;
      const int field = awq_field(place % 8);
      return place / 8 * 4 + field / 2 + field % 2 * kLanes;
    });
  });
  Products strips = words;
  unroll<kAwqStrips>([&]<int I>(Constant<I>) VLM_LAMBDA {
    if constexpr (kLanes == 8) strips[I] = words[I % 4 * 2 + I / 4];
    if constexpr (kLanes == 16) {
      strips[I] = shuffle(words[I % 2 * 4 + I / 4], words[I % 2 * 4 + 2 + I / 4],
                          [](int lane) { return I / 2 % 2 * 8 + lane % 8 + lane / 8 * kLanes; });
    }
  });
  return strips;
}

/// The products of the codes in 32 columns with a block's. It prefetches if `ahead` is set.
[[gnu::noinline]] void multiply_codes(const std::byte* column, Index stride, const Int8Block& block,
                                      Ahead* ahead, Products& products) {
  Products sums{};
  for_each_index<kBlockSize / 4>([&](Index word) VLM_LAMBDA {
    if (ahead != nullptr) fetch_runs<16 * kLanes>(*ahead);
    Quad columns;
    unroll<4>([&](auto i) VLM_LAMBDA { columns[i] = load<U32>(column + i * stride); });
    column += 4 * stride;
    const U32 activations = splat_word(&block.codes[4 * word]);
    unroll<4>([&](auto v) VLM_LAMBDA {
      const U32 bytes = zip<Halves, v % 2>(zip<Bytes, v / 2>(columns[0], columns[1]),
                                           zip<Bytes, v / 2>(columns[2], columns[3]));
      unroll<2>([&](auto nibble) VLM_LAMBDA {
        sums[2 * v + nibble] =
            dot_int8(sums[2 * v + nibble], bit_field<4>(bytes, 4 * nibble), activations);
      });
    });
  });
  products = in_row_order(sums);
}

}  // namespace

void multiply_awq_strips(const Strip& first, const BlockedRows& input, Ahead& ahead, float* sums,
                         Index sum_count) {
  const Index blocks = first.cols / kBlockSize;
  alignas(kCacheLine) std::array<std::array<float, kMostBlocks * kLanes>, kAwqStrips> scales,
      offsets;
  std::array<Products, kMostBlocks> products, remainders;
  for (Index row = 0; row < input.rows; ++row) {
    const auto input_at = [&](Index block) VLM_LAMBDA {
      return input.codes + ((first.col / kBlockSize + block) * input.stride + row);
    };
    // Scales are read between the blocks, so that prefetching never pauses for long.
    for (Index turn = 0; turn < kAwqStrips; ++turn) {
      if (turn < blocks) {
        const std::byte* column = first.data + turn * kBlockSize * first.stride;
        const Int8Rows codes = input_at(turn);
        multiply_codes(column, first.stride, *codes.blocks, row == 0 ? &ahead : nullptr,
                       products[turn]);
        if (*codes.has_remainder != 0)
          multiply_codes(column, first.stride, *codes.remainders, nullptr, remainders[turn]);
      }
      if (row > 0) continue;
      Strip strip = first;
      strip.row += turn * kLanes;
      read_scales(strip, 0, kBlockSize, blocks, 0, scales[turn].data(), offsets[turn].data());
    }

    std::array<F32, kAwqStrips> totals{};
    const auto sums_of = [&](Index strip)
                             VLM_LAMBDA { return sums + strip * sum_count + row * kLanes; };
    if (first.col > 0)
      unroll<kAwqStrips>([&](auto strip) VLM_LAMBDA { totals[strip] = load(sums_of(strip)); });
    for (Index block = 0; block < blocks; ++block) {
      const auto add = [&](const Products& terms, const Int8Block& activations) VLM_LAMBDA {
        unroll<kAwqStrips>([&](auto strip) VLM_LAMBDA {
          const Codes<4, kBlockSize> group{.scale = load(&scales[strip][block * kLanes]),
                                           .offset = load(&offsets[strip][block * kLanes])};
          totals[strip] = add_product(totals[strip], group, terms[strip], activations, 0);
        });
      };
      const Int8Rows codes = input_at(block);
      add(products[block], *codes.blocks);
      if (*codes.has_remainder != 0) add(remainders[block], *codes.remainders);
    }
    unroll<kAwqStrips>([&](auto strip) VLM_LAMBDA { store(sums_of(strip), totals[strip]); });
  }
}

}  // namespace vlm::kernels::VLM_ISA
