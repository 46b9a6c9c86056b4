#pragma once

#include <condition_variable>
#include <cstddef>
#include <filesystem>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "base/descriptor.h"
#include "base/integers.h"
#include "base/mapped_file.h"

namespace vlm {

/// Copies parts of mapped files from the disk to memory, in the background and in the order asked,
/// leaving the mapping and the page cache alone. One thread uses it at a time.
class DirectReader {
 public:
  /// Reads that are waited for together. It must stay where it is while any is unfinished.
  class Group {
    friend DirectReader;
    Index unfinished_ = 0;
    int error_ = 0;
    const std::filesystem::path* failed_file_ = nullptr;
  };

  /// Opens the files again. Their mappings must outlive it.
  explicit DirectReader(std::span<const MappedFile> files);
  /// Drops the reads that have not begun, and waits for the others.
  ~DirectReader();

  /// The room that a copy takes, in whole disk blocks. It is 0 if the bytes are in no file.
  Index room_for(std::span<const std::byte> bytes) const;

  /// `room` must start on a page. Returns where in it the bytes will be.
  const std::byte* start(std::span<const std::byte> bytes, std::byte* room, Group& group);

  bool is_finished(const Group& group) const;
  /// Whether it is finished, and a read failed.
  bool has_failed(const Group& group) const;
  /// Throws an Io error if a read failed.
  void wait(const Group& group) const;

 private:
  struct File {
    std::filesystem::path path;
    std::span<const std::byte> mapping;
    Descriptor descriptor;
  };
  struct Read {
    const File* file;
    Index offset, size;
    std::byte* destination;
    Group* group;
  };

  const File* file_of(const std::byte* address) const;
  static int perform(const Read& read);
  void serve();

  std::vector<File> files_;
  mutable std::mutex mutex_;
  std::condition_variable queued_;
  mutable std::condition_variable finished_;
  std::vector<Read> queue_;
  Index next_ = 0;  ///< The reads before it have begun.
  bool closing_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace vlm
