#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace vlm {

/// A whole regular file, mapped read-only. Moving it leaves the bytes where they are.
class MappedFile {
 public:
  /// Throws an Io error that names the file and the system's reason.
  explicit MappedFile(std::filesystem::path path);
  MappedFile(MappedFile&& other) noexcept;
  MappedFile& operator=(MappedFile&& other) noexcept;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  std::span<const std::byte> bytes_;
};

/// Enters part of a MappedFile in the page tables, reading it from disk if need be. That is quicker
/// than a fault at a time, and prefetches of pages that are not entered do nothing.
void populate_mapped_pages(std::span<const std::byte> bytes) noexcept;

/// Takes part of a MappedFile out of resident memory. It can still be read.
void release_mapped_pages(std::span<const std::byte> bytes) noexcept;

}  // namespace vlm
