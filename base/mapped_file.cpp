#include "base/mapped_file.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <utility>

#include "base/descriptor.h"
#include "base/error.h"

namespace vlm {
namespace {

void advise_whole_pages(std::span<const std::byte> bytes, int advice) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(bytes.data()) % page;
  if (bytes.size() < lead + page) return;
  madvise(const_cast<std::byte*>(bytes.data()) + lead, (bytes.size() - lead) / page * page, advice);
}

}  // namespace

MappedFile::MappedFile(std::filesystem::path path) : path_(std::move(path)) {
  const Descriptor file = open_to_read(path_);
  struct stat status {};
  if (fstat(file.get(), &status) != 0) fail_to_read(path_, errno);
  if (S_ISDIR(status.st_mode)) fail_to_read(path_, EISDIR);
  if (!S_ISREG(status.st_mode)) {
    fail(ErrorCode::Io, "cannot read {}: it is not a regular file", path_.string());
  }
  if (status.st_size == 0) return;
  const auto size = static_cast<std::size_t>(status.st_size);
  void* mapping = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get(), 0);
  if (mapping == MAP_FAILED) fail_to_read(path_, errno);
  bytes_ = {static_cast<const std::byte*>(mapping), size};
}

MappedFile::MappedFile(MappedFile&& other) noexcept
    : path_(std::move(other.path_)), bytes_(std::exchange(other.bytes_, {})) {}

MappedFile& MappedFile::operator=(MappedFile&& other) noexcept {
  std::swap(path_, other.path_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void populate_mapped_pages(std::span<const std::byte> bytes) noexcept {
  advise_whole_pages(bytes, MADV_POPULATE_READ);
}

void release_mapped_pages(std::span<const std::byte> bytes) noexcept {
  advise_whole_pages(bytes, MADV_DONTNEED);
}

}  // namespace vlm
