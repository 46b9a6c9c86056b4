#pragma once

#include <memory>
#include <vector>

#include "base/function_ref.h"
#include "base/memory.h"
#include "kernels/attention/kernels.h"

namespace vlm::kernels {

/// With `rotate`, rows are rotated in runs of the largest power of two that divides `head_size`.
/// `key_word_step` is that of the kernels that will read it.
PageLayout make_page_layout(Index head_size, Encoding keys, Encoding values, bool rotate = false,
                            Index key_word_step = 1);

/// A decoder's layout. With `float_keys`, the int8 formats keep their keys in f16.
PageLayout make_page_layout(Index head_size, CacheFormat format, bool float_keys = false);

/// For keys that choose positions and have no values. They are never narrower than f16.
PageLayout make_key_layout(Index head_size, CacheFormat format);

/// For a latent that is followed by a key's further values. A rotation never mixes the two.
PageLayout make_latent_layout(Index latent_size, Index further_size, CacheFormat format);

/// For a block of those latents as keys and values, in F32 or Bf16.
PageLayout make_staged_layout(const PageLayout& latents, Encoding encoding);

/// The keys and values of one sequence in one layer. Copies share pages until one of them writes.
class KeyValuePages {
 public:
  KeyValuePages(const PageLayout& layout, Index heads) : layout_(layout), heads_(heads) {}

  const PageLayout& layout() const { return layout_; }
  Index heads() const { return heads_; }
  Index page_count() const { return std::ssize(pages_); }
  std::byte* const* pages() const { return addresses_.data(); }

  /// The memory that so many positions would take.
  Index bytes_for(Index positions) const {
    return ceil_div(positions, kPagePositions) * page_bytes();
  }

  /// Makes positions from `first` up to `end` writable.
  void claim(Index first, Index end);

  /// A copy with only the pages that the first `length` positions need.
  KeyValuePages prefix(Index length) const;

  void visit_pages(FunctionRef<void(const void* identity, Index bytes)> visit) const;

 private:
  /// A vector that starts in the last row of values may end after it.
  Index page_bytes() const { return heads_ * layout_.bytes + kCacheLine; }

  PageLayout layout_;
  Index heads_;
  std::vector<std::shared_ptr<Buffer<std::byte>>> pages_;
  std::vector<std::byte*> addresses_;  ///< Of pages_, for kernels.
};

}  // namespace vlm::kernels
