// A head's rows on their way into and out of attention: keys, values, queries and results.

#include "kernels/attention/rows.h"

#include <numbers>

#include "kernels/attention/codecs.h"
#include "kernels/simd/math.h"

namespace vlm::kernels::VLM_ISA {
namespace {

/// One head's row, rotated as the layout asks and followed by zeros.
class HeadRow {
 public:
  /// value(first, lanes) gives each vector.
  VLM_INLINE HeadRow(const PageLayout& layout, Index size, const auto& value)
      : count_(ceil_div(size, kLanes)) {
    for_each_vector(size, [&](Index first, auto lanes)
                              VLM_LAMBDA { vectors_[first / kLanes] = value(first, lanes); });
    vectors_[count_] = F32{};
    if (layout.rotation > 1) rotate(layout.rotation);
  }

  F32 operator[](Index vector) const { return vectors_[vector]; }

  /// Writes the row as `Codec` stores it, in whole vectors. Returns its scale, as f16.
  template <class Codec>
  std::uint16_t encode(void* elements) const {
    using Products = typename Codec::Products;
    if constexpr (Codec::kScaled) {
      return quantize(static_cast<std::int8_t*>(elements));
    } else if constexpr (sizeof(typename Codec::Element) == 2) {
      for (Index v = 0; v < count_; ++v)
        store(static_cast<U16*>(elements) + v, to_halves(vectors_[v]));
    } else {
      for (Index v = 0; v < count_; v += Products::kDepth) {
        store(static_cast<U32*>(elements) + v / Products::kDepth,
              Products::pack_row([&](int i) VLM_LAMBDA { return vectors_[v + i]; }));
      }
    }
    return 0;
  }

 private:
  void rotate(Index size) {
    for (Index v = 0; v < count_; ++v) vectors_[v] = hadamard_within(vectors_[v], size);
    for (Index distance = 1; distance < size / kLanes; distance *= 2) {
      for (Index v = 0; v < count_; ++v) {
        if ((v & distance) != 0) continue;
        const F32 difference = vectors_[v] - vectors_[v + distance];
        vectors_[v] += vectors_[v + distance];
        vectors_[v + distance] = difference;
      }
    }
  }

  std::uint16_t quantize(std::int8_t* codes) const {
    I32 magnitudes{};
    for (Index v = 0; v < count_; ++v) magnitudes = max(magnitudes, magnitude_bits(vectors_[v]));
    const U16 scale = to_halves(splat(as<float>(max_of_lanes(magnitudes)) * (1.0F / 127)));
    // Codes come from the scale as it was rounded, which may take them past 127.
    const F32 rounded = from_halves(scale);
    const F32 factor = rounded > 0 ? 1.0F / rounded : F32{};
    for (Index v = 0; v < count_; ++v) {
      const F32 code = min(max(vectors_[v] * factor, splat(-127)), splat(127));
      store(codes + v * kLanes, low_bytes(as<I32>(code + kRounder)));
    }
    return scale[0];
  }

  Index count_;
  std::array<F32, kLargestHead / kLanes + 1> vectors_;
};

template <class Codec>
using Elements = std::array<typename Codec::Element, kLargestHead + kLanes>;

template <class Codec>
void store_key(const PageLayout& layout, std::byte* page, Index slot, const HeadRow& key) {
  using Element = typename Codec::Element;
  Elements<Codec> elements;
  const std::uint16_t scale = key.encode<Codec>(elements.data());
  constexpr std::uint32_t kBias = Codec::Products::kDepth == 4 ? 0x01010101U * kInt8Bias : 0;
  Element* column = reinterpret_cast<Element*>(page) + slot;
  const Index words = ceil_div(layout.head_size, Codec::Products::kDepth);
  for (Index word = 0; word < words; ++word) {
    column[word * kPagePositions] = static_cast<Element>(elements[word] ^ kBias);
  }
  if (Codec::kScaled) reinterpret_cast<std::uint16_t*>(page + layout.key_scales)[slot] = scale;
}

/// Stores `size` values end to end, and their scale if they have one.
template <class Codec>
void store_along(const HeadRow& row, Index size, typename Codec::Element* to, std::byte* scales,
                 Index slot) {
  Elements<Codec> elements;
  const std::uint16_t scale = row.encode<Codec>(elements.data());
  std::memcpy(to, elements.data(), size * sizeof *to);
  if (Codec::kScaled) reinterpret_cast<std::uint16_t*>(scales)[slot] = scale;
}

template <class Codec>
void store_value(const PageLayout& layout, std::byte* page, Index slot, const HeadRow& value) {
  using Element = typename Codec::Element;
  using Products = typename Codec::Products;
  Element* row = reinterpret_cast<Element*>(page + layout.values) +
                 slot / Products::kDepth * layout.value_stride;
  if constexpr (Products::kDepth == 2) {
    // Two positions share each word.
    for (Index first = 0; first < layout.value_size; first += kLanes) {
      const U32 twice =
          Products::pack_columns([&](int) VLM_LAMBDA { return value[first / kLanes]; });
      store(row + first, slot % 2 == 0 ? twice & 0xFFFF
                                       : (twice & 0xFFFF0000) | (load<U32>(row + first) & 0xFFFF));
    }
  } else {
    store_along<Codec>(value, layout.value_size, row, page + layout.value_scales, slot);
  }
}

template <class Codec>
void store_latent(const PageLayout& layout, std::byte* page, Index slot, const float* latent) {
  auto* row =
      reinterpret_cast<typename Codec::Element*>(page + layout.values) + slot * layout.value_stride;
  const auto store_part = [&](Index start, Index size, Index scales) {
    const HeadRow part(layout, size, [&](Index first, auto lanes) VLM_LAMBDA {
      return load_first(latent + start + first, lanes);
    });
    store_along<Codec>(part, size, row + start, page + scales, slot);
  };
  store_part(0, layout.value_size, layout.value_scales);
  if (layout.head_size > layout.value_size) {
    store_part(layout.value_size, layout.head_size - layout.value_size, layout.key_scales);
  }
}

}  // namespace

void store_rows(const PageLayout& layout, std::byte* page, Index slot, ConstRows keys,
                ConstRows values, const float* centre) {
  if (layout.holds_latents()) {
    return with_value_codec(layout.value_encoding, [&]<class Codec>(Codec) {
      for (Index row = 0; row < keys.rows; ++row) {
        store_latent<Codec>(layout, page, slot + row, keys.data + row * keys.stride);
      }
    });
  }
  // The next call is likely to be for the next head, whose lines are fetched meanwhile.
  const auto read = [&](const ConstRows& rows, Index row, Index first, auto lanes) VLM_LAMBDA {
    const float* from = rows.data + row * rows.stride + first;
    prefetch(from + layout.head_size);
    return load_first(from, lanes);
  };
  const Index share = layout.bytes / kPagePositions;
  for (Index row = 0; row < keys.rows; ++row) {
    for (Index byte = 0; byte < share; byte += kCacheLine) {
      prefetch(page + layout.bytes + (slot + row) * share + byte);
    }
    const HeadRow key(layout, layout.head_size, [&](Index first, auto lanes) VLM_LAMBDA {
      const F32 x = read(keys, row, first, lanes);
      return centre != nullptr ? x - load_first(centre + first, lanes) : x;
    });
    with_key_codec(layout.key_encoding,
                   [&]<class Codec>(Codec) { store_key<Codec>(layout, page, slot + row, key); });
    if (layout.value_size == 0) continue;
    const HeadRow value(layout, layout.value_size, [&](Index first, auto lanes) VLM_LAMBDA {
      return read(values, row, first, lanes);
    });
    with_value_codec(layout.value_encoding, [&]<class Codec>(Codec) {
      store_value<Codec>(layout, page, slot + row, value);
    });
  }
}

void pack_query(const PageLayout& layout, const float* query, float scale, std::uint32_t* words,
                RowScale* row_scale) {
  const HeadRow row(layout, layout.head_size, [&](Index first, auto lanes) VLM_LAMBDA {
    return load_first(query + first, lanes);
  });
  *row_scale = {scale * std::numbers::log2e_v<float> / static_cast<float>(layout.rotation), 0};
  with_key_codec(layout.key_encoding, [&]<class Codec>(Codec) {
    using QueryCodec = WordCodec<typename Codec::Products>;
    for (Index word = 0; word < layout.key_words; word += kLanes) store(words + word, U32{});
    const std::uint16_t code_scale = row.encode<QueryCodec>(words);
    if constexpr (QueryCodec::kScaled) {
      I32 sums{};
      for (Index first = 0; first < layout.head_size; first += kLanes) {
        sums += widen(load<I8>(words + first / 4));
      }
      *row_scale = {row_scale->scale * from_halves(U16{code_scale})[0],
                    -kInt8Bias * sum_of_lanes(sums)};
    }
  });
}

void finish_query(const PageLayout& layout, const Gathered* total, float* output) {
  const float factor = 1 / (total->weight * static_cast<float>(layout.rotation));
  const HeadRow row(layout, layout.value_size, [&](Index first, auto lanes) VLM_LAMBDA {
    return load_first(values_of(total) + first, lanes) * factor;
  });
  for_each_vector(layout.value_size, [&](Index first, auto lanes) VLM_LAMBDA {
    store_first(output + first, row[first / kLanes], lanes);
  });
}

}  // namespace vlm::kernels::VLM_ISA
