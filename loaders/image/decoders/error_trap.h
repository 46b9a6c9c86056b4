#pragma once

#include <array>
#include <csetjmp>
#include <string_view>

#include "loaders/image/decoders/decoder.h"

namespace vlm::loaders {

/// Turns a fatal error in libjpeg or libpng into an exception. Their error callbacks must not
/// return, and an exception may not cross their C frames, so it takes a long jump.
class ErrorTrap {
 public:
  explicit ErrorTrap(ImageFormat format) : format_(format) {}

  /// The jump skips destructors: `calls` may hold nothing that has one.
  template <class Calls>
  void run(const Calls& calls) {
    if (setjmp(landing_) != 0) fail_damaged(format_, message_.data());
    calls();
  }

  /// For the library's callback, inside run().
  [[noreturn]] void spring(std::string_view message) {
    message.copy(message_.data(), message_.size() - 1);
    std::longjmp(landing_, 1);
  }

 private:
  ImageFormat format_;
  std::jmp_buf landing_{};
  std::array<char, 256> message_{};
};

}  // namespace vlm::loaders
