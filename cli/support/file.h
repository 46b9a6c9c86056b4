#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace vlm::cli {

/// An open file. Every failure is an exception that names it and gives the system's reason.
class File {
 public:
  /// `flags` are those of open(2).
  File(const std::filesystem::path& path, int flags);
  /// Opens `path` for reading, or standard input for "-".
  static File input(const std::string& path);
  static File standard_output();
  /// An empty file that lives in memory, yet can be mapped and given to a child process.
  static File in_memory(std::string name);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  int descriptor() const { return descriptor_; }
  const std::string& name() const { return name_; }
  struct stat status() const;
  std::uint64_t size() const { return status().st_size; }

  /// Passes on everything up to the end, piece by piece. It works on pipes too.
  void read_to_end(const std::function<void(std::string_view)>& consume) const;
  /// Returns fewer bytes only at the end of the file.
  std::string read_at(std::uint64_t offset, std::size_t count) const;

  void write(std::string_view bytes) const;
  void truncate(std::uint64_t size) const;
  /// Returns once what was written would survive a power cut.
  void sync() const;
  /// Locks the file until it is closed. False if someone else holds the lock.
  bool try_lock() const;

 private:
  File(int descriptor, std::string name);
  friend class StagedFile;

  int descriptor_;
  std::string name_;
};

/// A file that appears under its name whole, or not at all.
class StagedFile {
 public:
  explicit StagedFile(std::filesystem::path destination);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  const File& file() const { return file_; }
  /// Takes the place of whatever is at the destination, and stays open for appending.
  File publish();

 private:
  std::filesystem::path destination_;
  std::filesystem::path temporary_;
  File file_;
};

}  // namespace vlm::cli
