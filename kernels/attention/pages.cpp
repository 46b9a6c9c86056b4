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

}  // namespace

PageLayout make_page_layout(Index head_size, Encoding keys, Encoding values, bool rotate,
                            Index key_word_step) {
  if (head_size > kLargestHead) {
    fail(ErrorCode::Unsupported, "attention heads of {} values are wider than the limit of {}",
         head_size, kLargestHead);
  }
  const EncodingInfo key = info(keys);
  const EncodingInfo value = info(values);
  PageLayout layout{keys, values, head_size, rotate ? head_size & -head_size : 1};
  layout.key_words = round_up(ceil_div(head_size, key.values_per_element),
                              key.values_per_element > 1 ? key_word_step : 1);
  // Narrow encodings are there to be small. The others align their rows, to be fast.
  layout.value_stride = value.element_bytes < 4 ? head_size : round_up(head_size, kCacheLine / 4);
  layout.key_scales = kPagePositions * layout.key_words * key.element_bytes;
  layout.values = layout.key_scales + kPagePositions * key.scale_bytes;
  layout.value_scales = layout.values + kPagePositions / value.values_per_element *
                                            layout.value_stride * value.element_bytes;
  layout.bytes = layout.value_scales + kPagePositions * value.scale_bytes;
  return layout;
}

PageLayout make_page_layout(Index head_size, CacheFormat format, bool float_keys) {
  if (format == CacheFormat::F32) return make_page_layout(head_size, Encoding::F32, Encoding::F32);
  if (format == CacheFormat::F16) return make_page_layout(head_size, Encoding::F16, Encoding::F16);
  return make_page_layout(head_size, float_keys ? Encoding::F16 : Encoding::Int8, Encoding::Int8,
                          format == CacheFormat::Int8Hadamard);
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
