#include "base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <new>

namespace vlm {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;
constexpr std::size_t kSmallestMapping = kHugePage / 2;

std::size_t mapped_size(std::size_t bytes) { return (bytes + kHugePage - 1) & ~(kHugePage - 1); }

void* map_huge_pages(std::size_t size) {
  void* mapping =
      mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(mapping) % kHugePage;
  std::byte* start = static_cast<std::byte*>(mapping) + lead;
  if (lead > 0) munmap(mapping, lead);
  munmap(start + size, kHugePage - lead);
  madvise(start, size, MADV_HUGEPAGE);
  return start;
}

}  // namespace

void* allocate_aligned(std::size_t bytes) {
  if (bytes > PTRDIFF_MAX) throw std::bad_alloc();
  if (bytes >= kSmallestMapping) return map_huge_pages(mapped_size(bytes));
  return std::memset(::operator new (bytes, std::align_val_t{kCacheLine}), 0, bytes);
}

void free_aligned(void* memory, std::size_t bytes) noexcept {
  if (bytes >= kSmallestMapping) {
    munmap(memory, mapped_size(bytes));
  } else {
    ::operator delete (memory, std::align_val_t{kCacheLine});
  }
}

PageBlock::PageBlock(Index bytes)
    : data_(static_cast<std::byte*>(map_huge_pages(round_up(bytes, sysconf(_SC_PAGESIZE)))),
            Unmap{bytes}) {}

void PageBlock::Unmap::operator()(std::byte* memory) const noexcept { munmap(memory, bytes); }

}  // namespace vlm
