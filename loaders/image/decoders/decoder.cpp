#include "loaders/image/decoders/decoder.h"

#include "base/cancellation.h"
#include "base/error.h"

namespace vlm::loaders {
namespace {

std::string_view first_line(std::string_view text) { return text.substr(0, text.find('\n')); }

}  // namespace

void fail_damaged(ImageFormat format, std::string_view detail) {
  throw_if_cancelled();
  fail(ErrorCode::BadImage, "the {} image is damaged or cut short ({}); copy or save it again",
       format_name(format), first_line(detail));
}

void fail_unsupported(ImageFormat format, std::string_view feature) {
  fail(ErrorCode::Unsupported, "{} images with {} are not supported; convert it to PNG",
       format_name(format), first_line(feature));
}

void fail_unsupported(ImageFormat format) {
  fail(ErrorCode::Unsupported, "{} files are not supported as images; convert it to PNG or JPEG",
       format_name(format));
}

}  // namespace vlm::loaders
