#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>

#include "base/integers.h"

namespace vlm {

inline constexpr Index kCacheLine = 64;

/// Zeroed memory on a cache-line boundary. Large blocks come straight from the system, on huge
/// pages where it has them, and go back to it when freed. Throws std::bad_alloc.
void* allocate_aligned(std::size_t bytes);
void free_aligned(void* memory, std::size_t bytes) noexcept;

/// Memory straight from the system: it starts on a page, and is not rounded up to huge pages.
class PageBlock {
 public:
  PageBlock() = default;
  /// Throws std::bad_alloc.
  explicit PageBlock(Index bytes);

  std::byte* data() const { return data_.get(); }
  Index size() const { return data_ ? data_.get_deleter().bytes : 0; }

 private:
  struct Unmap {
    Index bytes;
    void operator()(std::byte* memory) const noexcept;
  };
  std::unique_ptr<std::byte, Unmap> data_;
};

/// An array for kernels: aligned, and zero until written.
template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  explicit Buffer(Index size)
      : data_(static_cast<T*>(allocate_aligned(size * sizeof(T))), Free{size * sizeof(T)}) {}

  /// Makes room for `size` elements. Growing discards the contents.
  T* reserve(Index size) {
    if (size > this->size()) {
      data_.reset();
      *this = Buffer(size);
    }
    return data();
  }

  T* data() { return data_.get(); }
  const T* data() const { return data_.get(); }
  Index size() const { return data_ ? data_.get_deleter().bytes / sizeof(T) : 0; }

 private:
  struct Free {
    std::size_t bytes;
    void operator()(T* memory) const noexcept { free_aligned(memory, bytes); }
  };
  std::unique_ptr<T, Free> data_;
};

}  // namespace vlm
