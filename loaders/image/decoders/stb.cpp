#include "loaders/image/decoders/stb.h"

#include <algorithm>
#include <cstring>

// A private copy, which cannot clash with one in the host program.
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_BMP
#define STBI_ONLY_GIF
#define STBI_NO_LINEAR
#define STBI_NO_STDIO
#include <stb_image.h>

#include "base/cancellation.h"

namespace vlm::loaders {
namespace {

/// stb_image reads zeros past the end of a file and reports success. Callbacks let us see it.
struct Input {
  std::span<const std::byte> unread;
  bool overrun = false;

  std::span<const std::byte> take(std::size_t size) {
    const auto taken = unread.first(std::min(size, unread.size()));
    unread = unread.subspan(taken.size());
    return taken;
  }
};

constexpr stbi_io_callbacks kCallbacks{
    .read =
        [](void* user, char* out, int size) {
          auto& input = *static_cast<Input*>(user);
          if (CancellationScope::is_cancelled()) input.unread = input.unread.last(0);
          input.overrun |= input.unread.empty();
          const auto taken = input.take(size);
          std::memcpy(out, taken.data(), taken.size());
          return static_cast<int>(taken.size());
        },
    .skip = [](void* user, int size) { static_cast<Input*>(user)->take(size); },
    .eof = [](void* user) { return static_cast<Input*>(user)->unread.empty() ? 1 : 0; },
};

}  // namespace

void decode_with_stb(std::span<const std::byte> file, ImageFormat format, const ImageHeader& header,
                     Canvas& canvas) {
  constexpr int kChannels = bytes_per_pixel(PixelLayout::Rgba);
  Input input{file};
  int width = 0;
  int height = 0;
  const Owned<stbi_uc, stbi_image_free> rgba(
      stbi_load_from_callbacks(&kCallbacks, &input, &width, &height, nullptr, kChannels));
  if (input.overrun) fail_damaged(format, kEndsEarly);
  if (!rgba || width != header.width || height != header.height) {
    fail_damaged(format, "its pixels cannot be decoded");
  }
  canvas.append({rgba.get(), height, header.width * kChannels}, PixelLayout::Rgba);
}

}  // namespace vlm::loaders
