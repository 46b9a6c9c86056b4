#include "base/direct_reader.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

namespace vlm {
namespace {

/// Direct reads take whole blocks. This is a multiple of disks' and divides any page, so an address
/// in a mapping is as far into its block as its place in the file is.
constexpr Index kBlock = 4096;

/// Enough to keep a disk's queue full, and few enough that the first read asked for ends first.
constexpr std::size_t kThreads = 6;
constexpr Index kLongestRead = 2 << 20;

Index place_in_block(const std::byte* address) {
  return static_cast<Index>(reinterpret_cast<std::uintptr_t>(address) % kBlock);
}

}  // namespace

DirectReader::DirectReader(std::span<const MappedFile> files) {
  for (const MappedFile& file : files) {
    files_.push_back({file.path(), file.bytes(), open_to_read(file.path())});
    // A file system that refuses this still reads, through the page cache.
    fcntl(files_.back().descriptor.get(), F_SETFL, O_DIRECT);
  }
}

DirectReader::~DirectReader() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  queued_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

const DirectReader::File* DirectReader::file_of(const std::byte* address) const {
  const auto file = std::ranges::find_if(files_, [&](const File& candidate) {
    return std::less_equal()(candidate.mapping.data(), address) &&
           std::less()(address, std::to_address(candidate.mapping.end()));
  });
  return file != files_.end() ? &*file : nullptr;
}

Index DirectReader::room_for(std::span<const std::byte> bytes) const {
  if (file_of(bytes.data()) == nullptr) return 0;
  return round_up(place_in_block(bytes.data()) + std::ssize(bytes), kBlock);
}

const std::byte* DirectReader::start(std::span<const std::byte> bytes, std::byte* room,
                                     Group& group) {
  while (threads_.size() < kThreads) threads_.emplace_back([this] { serve(); });
  const File* file = file_of(bytes.data());
  const Index lead = place_in_block(bytes.data());
  const Index offset = bytes.data() - file->mapping.data() - lead;
  const Index size = lead + std::ssize(bytes);
  const Index step = round_up(ceil_div(size, ceil_div(size, kLongestRead)), kBlock);
  {
    const std::scoped_lock lock(mutex_);
    queue_.erase(queue_.begin(), queue_.begin() + std::exchange(next_, 0));
    for (Index done = 0; done < size; done += step) {
      queue_.push_back({file, offset + done, std::min(step, size - done), room + done, &group});
      ++group.unfinished_;
    }
  }
  queued_.notify_all();
  return room + lead;
}

bool DirectReader::is_finished(const Group& group) const {
  const std::scoped_lock lock(mutex_);
  return group.unfinished_ == 0;
}

bool DirectReader::has_failed(const Group& group) const {
  const std::scoped_lock lock(mutex_);
  return group.unfinished_ == 0 && group.error_ != 0;
}

void DirectReader::wait(const Group& group) const {
  std::unique_lock lock(mutex_);
  finished_.wait(lock, [&] { return group.unfinished_ == 0; });
  if (group.error_ != 0) fail_to_read(*group.failed_file_, group.error_);
}

/// Returns an errno, or 0.
int DirectReader::perform(const Read& read) {
  const Index whole_blocks = round_up(read.size, kBlock);
  for (Index done = 0; done < read.size;) {
    const ssize_t count = pread(read.file->descriptor.get(), read.destination + done,
                                whole_blocks - done, read.offset + done);
    if (count == 0) return ENODATA;  // The file has been cut short.
    if (count < 0 && errno != EINTR) return errno;
    done += std::max<Index>(count, 0);
  }
  return 0;
}

void DirectReader::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    queued_.wait(lock, [&] { return closing_ || next_ < std::ssize(queue_); });
    if (closing_) return;
    const Read read = queue_[next_++];
    lock.unlock();
    const int error = perform(read);
    lock.lock();
    if (error != 0) {
      read.group->error_ = error;
      read.group->failed_file_ = &read.file->path;
    }
    if (--read.group->unfinished_ == 0) finished_.notify_all();
  }
}

}  // namespace vlm
