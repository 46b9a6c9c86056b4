#include "loaders/image/decoders/tiff_file.h"

#include <cstdio>
#include <new>

#include "base/cancellation.h"
#include "loaders/image/bytes.h"

namespace vlm::loaders {
namespace {

/// Stops libtiff from passing a message on to its global handlers.
constexpr int kHandled = 1;

}  // namespace

TiffFile::TiffFile(std::span<const std::byte> bytes) : bytes_(bytes) {
  const Owned<TIFFOpenOptions, TIFFOpenOptionsFree> options(TIFFOpenOptionsAlloc());
  if (!options) throw std::bad_alloc();
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_warning, this);
  const auto on_write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
  const auto on_close = [](thandle_t) { return 0; };
  const auto on_size = [](thandle_t handle) -> toff_t { return self(handle).bytes_.size(); };
  tiff_.reset(TIFFClientOpenExt("TIFF", "r", this, on_read, on_write, on_seek, on_close, on_size,
                                nullptr, nullptr, options.get()));
  if (!tiff_) fail_with_report();
}

void TiffFile::fail_with_report() const {
  fail_damaged(ImageFormat::Tiff, damage_.front() != '\0' ? damage_.data() : "it cannot be read");
}

tmsize_t TiffFile::on_read(thandle_t handle, void* out, tmsize_t size) {
  if (CancellationScope::is_cancelled()) return -1;
  TiffFile& file = self(handle);
  const std::size_t copied =
      text_at(file.bytes_, file.position_).copy(static_cast<char*>(out), size);
  file.position_ += copied;
  return static_cast<tmsize_t>(copied);
}

toff_t TiffFile::on_seek(thandle_t handle, toff_t offset, int origin) {
  TiffFile& file = self(handle);
  if (origin == SEEK_CUR) offset += file.position_;
  if (origin == SEEK_END) offset += file.bytes_.size();
  return file.position_ = offset;
}

int TiffFile::on_error(TIFF* /*tiff*/, void* handle, const char* /*module*/, const char* format,
                       va_list arguments) {
  auto& damage = self(handle).damage_;
  if (damage.front() == '\0') std::vsnprintf(damage.data(), damage.size(), format, arguments);
  return kHandled;
}

int TiffFile::on_warning(TIFF* tiff, void* handle, const char* module, const char* format,
                         va_list arguments) {
  const std::string_view source = module != nullptr ? module : "";
  const bool pixels_lost = source.starts_with("Fax") || source == "JPEGLib";
  return pixels_lost ? on_error(tiff, handle, module, format, arguments) : kHandled;
}

}  // namespace vlm::loaders
