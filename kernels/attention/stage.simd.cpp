// Latents are cached once and row by row, so that any choice of them is cheap to read. This lays a
// block of them out as keys and values, which every head then shares.

#include "kernels/attention/codecs.h"
#include "kernels/attention/rows.h"

namespace vlm::kernels::VLM_ISA {
namespace {

using Square = std::array<U32, kLanes>;

VLM_INLINE void transpose(Square& words) {
  unroll<std::bit_width(unsigned{kLanes}) - 1>([&](auto) VLM_LAMBDA {
    const Square in = words;
    unroll<kLanes / 2>([&](auto i) VLM_LAMBDA {
      const U32 a = in[i];
      const U32 b = in[i + kLanes / 2];
      words[2 * i] = shuffle(a, b, [](int lane) { return lane / 2 + lane % 2 * kLanes; });
      words[2 * i + 1] =
          shuffle(a, b, [](int lane) { return (kLanes + lane) / 2 + lane % 2 * kLanes; });
    });
  });
}

/// The block's rows as `Codec` stores them. Those past its end repeat the last.
template <class Codec>
class StoredRows {
 public:
  explicit StoredRows(const LatentBlock& block)
      : size_(block.stored.head_size), value_size_(block.stored.value_size) {
    const PageLayout& layout = block.stored;
    for (Index row = 0; row < kStagedKeys + kLanes; ++row) {
      const Index index = block.first + min(row, block.count - 1);
      const Index position = block.chosen != nullptr ? block.chosen[index] : index;
      const std::byte* page = block.pages[position / kPagePositions];
      const Index slot = position % kPagePositions;
      rows_[row] =
          reinterpret_cast<const Element*>(page + layout.values) + slot * layout.value_stride;
      if constexpr (Codec::kScaled) {
        const auto scale = [&](Index scales) {
          return from_halves(U16{reinterpret_cast<const std::uint16_t*>(page + scales)[slot]})[0];
        };
        scales_[row] = {scale(layout.value_scales), scale(layout.key_scales)};
      }
    }
  }

  /// `Edge` is for a vector that may reach past the row's end, where it is zero.
  template <bool Edge>
  VLM_INLINE F32 read(Index row, Index col) const {
    if (Edge && col >= size_) return F32{};
    F32 x = as<F32>(Codec::read(rows_[row] + col));
    const I32 cols = lane_numbers() + static_cast<int>(col);
    if constexpr (Codec::kScaled) {
      x *= cols < static_cast<int>(value_size_) ? splat(scales_[row][0]) : splat(scales_[row][1]);
    }
    if constexpr (Edge) x = cols < static_cast<int>(size_) ? x : F32{};
    return x;
  }

  VLM_INLINE void fetch(Index row, Index col) const { prefetch(rows_[row] + col); }

 private:
  using Element = typename Codec::Element;
  Index size_, value_size_;
  std::array<const Element*, kStagedKeys + kLanes> rows_;
  std::array<std::array<float, 2>, kStagedKeys + kLanes> scales_;
};

/// A vector of words from each of a vector of rows.
template <class Products, bool Edge>
VLM_INLINE void stage_square(const auto& rows, const PageLayout& layout, std::byte* page,
                             Index first_row, Index word) {
  constexpr int kDepth = Products::kDepth;
  const Index slot = first_row % kPagePositions;
  const Index col = word * kDepth;
  const Index value_size = layout.value_size;
  const Index value_stride = layout.value_stride;
  auto* values =
      reinterpret_cast<std::uint32_t*>(page + layout.values) + slot / kDepth * value_stride + col;
  Square keys;
  unroll<kLanes / kDepth>([&](auto group) VLM_LAMBDA {
    std::array<std::array<F32, kDepth>, kDepth> x;
    unroll<kDepth>([&](auto r) VLM_LAMBDA {
      const Index row = first_row + group * kDepth + r;
      rows.fetch(row + kLanes, col);
      unroll<kDepth>([&](auto v)
                         VLM_LAMBDA { x[r][v] = rows.template read<Edge>(row, col + v * kLanes); });
      keys[group * kDepth + r] = Products::pack_row([&](int v) VLM_LAMBDA { return x[r][v]; });
    });
    unroll<kDepth>([&](auto v) VLM_LAMBDA {
      if (col + v * kLanes >= value_size) return;
      store(values + group * value_stride + v * kLanes,
            Products::pack_columns([&](int r) VLM_LAMBDA { return x[r][v]; }));
    });
  });
  transpose(keys);
  auto* columns = reinterpret_cast<std::uint32_t*>(page) + word * kPagePositions + slot;
  unroll<kLanes>([&](auto i) VLM_LAMBDA { store(columns + i * kPagePositions, keys[i]); });
}

template <class Codec, class Products>
void stage(const LatentBlock& block) {
  const StoredRows<Codec> rows(block);
  const PageLayout& layout = block.staged;
  // The sums of values may read this many rows at a time, with weights of zero past the last.
  constexpr Index kRowStep = 32;
  for (Index row = 0; row < round_up(block.count, kRowStep); row += kLanes) {
    std::byte* page = block.staged_pages[row / kPagePositions];
    Index word = 0;
    for (; (word + kLanes) * Products::kDepth <= layout.head_size; word += kLanes) {
      stage_square<Products, false>(rows, layout, page, row, word);
    }
    for (; word < layout.key_words; word += kLanes) {
      stage_square<Products, true>(rows, layout, page, row, word);
    }
  }
}

template <class Products>
void stage_for(const LatentBlock& block) {
  switch (block.stored.value_encoding) {
    case Encoding::F16: return stage<NarrowCodec<std::uint16_t>, Products>(block);
    case Encoding::Int8: return stage<NarrowCodec<std::int8_t>, Products>(block);
    default: return stage<WordCodec<F32Products>, Products>(block);
  }
}

}  // namespace

void stage_latents(const LatentBlock& block) {
  if (block.staged.value_encoding == Encoding::Bf16) return stage_for<HalfProducts>(block);
  stage_for<F32Products>(block);
}

}  // namespace vlm::kernels::VLM_ISA
