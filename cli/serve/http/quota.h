#pragma once

#include <atomic>
#include <cstddef>

namespace vlm::cli::serve {

/// A bounded amount of something, which threads draw on without waiting.
class Quota {
 public:
  /// What one holder has drawn. It goes back when the share is destroyed.
  class Share {
   public:
    explicit Share(Quota& quota) : quota_(quota) {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { release(); }

    /// Takes all of `amount`, or none.
    [[nodiscard]] bool grow(std::size_t amount) {
      std::size_t used = quota_.used_;
      do {
        if (amount > quota_.limit_ - used) return false;
      } while (!quota_.used_.compare_exchange_weak(used, used + amount));
      size_ += amount;
      return true;
    }

    void release() {
      quota_.used_ -= size_;
      size_ = 0;
    }

    std::size_t size() const { return size_; }

   private:
    Quota& quota_;
    std::size_t size_ = 0;
  };

  explicit Quota(std::size_t limit) : limit_(limit) {}

  std::size_t limit() const { return limit_; }
  std::size_t used() const { return used_; }

 private:
  const std::size_t limit_;
  std::atomic<std::size_t> used_ = 0;
};

}  // namespace vlm::cli::serve
