// Lets pytest see decoded and resized pixels. Reads requests until stdin ends:
//
//   BYTES PAGE FILTER WIDTH HEIGHT POLLS \n  and then the file
//
// FILTER is none, bicubic or lanczos. Decoding is cancelled once it has asked POLLS times whether
// it should be; 0 is never. It answers each with one of:
//
//   ok WIDTH HEIGHT PAGES FORMAT \n  as probed, and then the RGB pixels
//   error KIND MESSAGE \n

#include <atomic>
#include <iostream>
#include <string>

#include "base/cancellation.h"
#include "base/error.h"
#include "loaders/image/decode.h"
#include "loaders/image/resize.h"

namespace {

using namespace vlm;
using namespace vlm::loaders;

std::string_view kind_of(const Error& error) {
  switch (error.code()) {
    case ErrorCode::BadImage: return "bad";
    case ErrorCode::Unsupported: return "unsupported";
    case ErrorCode::LimitExceeded: return "limit";
    case ErrorCode::Cancelled: return "cancelled";
    default: return "other";
  }
}

Image decode(std::span<const std::byte> bytes, int page, int cancelling_poll) {
  std::atomic<int> polls = 0;
  const auto has_asked_enough = [&] { return cancelling_poll > 0 && ++polls >= cancelling_poll; };
  const FunctionRef<bool()> cancelled = has_asked_enough;
  const CancellationScope scope(cancelled);
  return decode_image(bytes, page);
}

}  // namespace

int main() {
  std::size_t size = 0;
  int page = 0;
  std::string filter;
  Index width = 0;
  Index height = 0;
  int polls = 0;
  while (std::cin >> size >> page >> filter >> width >> height >> polls) {
    std::string file(size, '\0');
    std::cin.ignore().read(file.data(), std::ssize(file));
    try {
      const auto bytes = std::as_bytes(std::span(file));
      const ImageInfo info = probe_image(bytes, page);
      Image image = decode(bytes, page, polls);
      if (filter != "none") {
        image =
            resize(image, width, height, filter == "bicubic" ? Filter::Bicubic : Filter::Lanczos);
      }
      std::cout << fmt::format("ok {} {} {} {}\n", info.width, info.height, info.pages,
                               format_name(info.format));
      const auto pixels = image.pixels();
      std::cout.write(reinterpret_cast<const char*>(pixels.data), pixels.rows * pixels.cols);
    } catch (const Error& error) {
      std::cout << fmt::format("error {} {}\n", kind_of(error), error.what());
    }
    std::cout.flush();
  }
}
