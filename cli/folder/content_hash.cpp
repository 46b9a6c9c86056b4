#include "cli/folder/content_hash.h"

#include <fmt/core.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cstdint>

#include "cli/support/interrupt.h"

namespace vlm::cli {

std::string hash_content(const File& file, const std::function<void(std::size_t)>& on_read) {
  constexpr std::uint64_t kPieceBytes = 256 << 10;
  XXH3_state_t state;
  XXH3_64bits_reset(&state);
  const std::uint64_t size = file.size();
  for (std::uint64_t offset = 0; offset < size; offset += kPieceBytes) {
    throw_if_interrupted();
    const std::string piece = file.read_at(offset, std::min(kPieceBytes, size - offset));
    XXH3_64bits_update(&state, piece.data(), piece.size());
    if (on_read) on_read(piece.size());
  }
  return fmt::format("{:016x}", XXH3_64bits_digest(&state));
}

}  // namespace vlm::cli
