#pragma once

#include <unistd.h>

#include <filesystem>
#include <utility>

namespace vlm {

/// Closes a file descriptor, unless it is negative.
class Descriptor {
 public:
  explicit Descriptor(int opened) : value_(opened) {}
  Descriptor(Descriptor&& other) noexcept : value_(std::exchange(other.value_, -1)) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor() {
    if (value_ >= 0) close(value_);
  }

  int get() const { return value_; }

 private:
  int value_;
};

/// Throws an Io error that names the file and the reason, an errno, or else std::bad_alloc.
[[noreturn]] void fail_to_read(const std::filesystem::path& path, int error);

/// Throws as above if the file cannot be opened.
Descriptor open_to_read(const std::filesystem::path& path);

}  // namespace vlm
