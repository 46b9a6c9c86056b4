#include "kernels/attention/pages.h"

#include <algorithm>

#include "base/error.h"

namespace vlm::kernels {
namespace {

struct EncodingInfo {
  Index element_bytes;
  Index values_per_element;
  Index scale_bytes;
};

constexpr EncodingInfo info(Encoding encoding) {
  switch (encoding) {
    case Encoding::F16: return {2, 1, 0};
    case Encoding::Int8: return {1, 1, 2};
    case Encoding::Bf16: return {4, 2, 0};
    case Encoding::Int8Quads: return {4, 4, 2};
    default: return {4, 1, 0};
  }
}

constexpr Index kLineWords = kCacheLine / 4;

Encoding encoding_of(CacheFormat format) {
  if (format == CacheFormat::F32) return Encoding::F32;
  return format == CacheFormat::F16 ? Encoding::F16 : Encoding::Int8;
}

Index words_of(Index size, Encoding encoding) {
  return ceil_div(size, info(encoding).values_per_element);
}

Index largest_power_of_two_in(Index size) { return size & -size; }

/// Fills in what follows the layout's key_words. Its rows that lie along have `row_size` values.
PageLayout place_parts(PageLayout layout, Index row_size) {
  if (layout.head_size > kLargestHead) {
    fail(ErrorCode::Unsupported, "attention heads of {} values are wider than the limit of {}",
         layout.head_size, kLargestHead);
  }
  const EncodingInfo key = info(layout.key_encoding);
  const EncodingInfo value = info(layout.value_encoding);
  // Narrow encodings are there to be small. The others align their rows, to be fast.
  layout.value_stride = value.element_bytes < 4 ? row_size : round_up(row_size, kLineWords);
  layout.key_scales = kPagePositions * layout.key_words * key.element_bytes;
  layout.values = layout.key_scales + kPagePositions * key.scale_bytes;
  layout.value_scales = layout.values + kPagePositions / value.values_per_element *
                                            layout.value_stride * value.element_bytes;
  layout.bytes = layout.value_scales + kPagePositions * value.scale_bytes;
  return layout;
}

}  // namespace

PageLayout make_page_layout(Index head_size, Encoding keys, Encoding values, bool rotate,
                            Index key_word_step) {
  const Index step = info(keys).values_per_element > 1 ? key_word_step : 1;
  return place_parts(
      {keys, values, head_size, head_size, rotate ? largest_power_of_two_in(head_size) : 1,
       round_up(words_of(head_size, keys), step)},
      head_size);
}

PageLayout make_page_layout(Index head_size, CacheFormat format, bool float_keys) {
  const Encoding values = encoding_of(format);
  return make_page_layout(head_size,
                          float_keys && values == Encoding::Int8 ? Encoding::F16 : values, values,
                          format == CacheFormat::Int8Hadamard);
}

PageLayout make_key_layout(Index head_size, CacheFormat format) {
  const Encoding encoding = format == CacheFormat::F32 ? Encoding::F32 : Encoding::F16;
  return place_parts({encoding, encoding, head_size, 0, 1, head_size}, 0);
}

PageLayout make_latent_layout(Index latent_size, Index further_size, CacheFormat format) {
  const Encoding encoding = encoding_of(format);
  const Index size = latent_size + further_size;
  const Index rotation =
      format == CacheFormat::Int8Hadamard ? largest_power_of_two_in(latent_size | further_size) : 1;
  return place_parts({encoding, encoding, size, latent_size, rotation, 0}, size);
}

PageLayout make_staged_layout(const PageLayout& latents, Encoding encoding) {
  return place_parts({encoding, encoding, latents.head_size, latents.value_size, latents.rotation,
                      round_up(words_of(latents.head_size, encoding), kLineWords)},
                     latents.value_size);
}

void KeyValuePages::claim(Index first, Index end) {
  const Index needed = ceil_div(end, kPagePositions);
  for (Index page = first / kPagePositions; page < needed; ++page) {
    if (page < page_count() && pages_[page].use_count() == 1) continue;
    auto fresh = std::make_shared<Buffer<std::byte>>(page_bytes());
    if (page < page_count()) {
      std::copy_n(addresses_[page], page_bytes(), fresh->data());
    } else {
      addresses_.resize(page + 1);
      pages_.resize(page + 1);
    }
    addresses_[page] = fresh->data();
    pages_[page] = std::move(fresh);
  }
}

KeyValuePages KeyValuePages::prefix(Index length) const {
  KeyValuePages copy(layout_, heads_);
  const Index count = ceil_div(length, kPagePositions);
  copy.pages_.assign(pages_.begin(), pages_.begin() + count);
  copy.addresses_.assign(addresses_.begin(), addresses_.begin() + count);
  return copy;
}

void KeyValuePages::visit_pages(FunctionRef<void(const void*, Index)> visit) const {
  for (const auto& page : pages_) visit(page.get(), page->size());
}

}  // namespace vlm::kernels
