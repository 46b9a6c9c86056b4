#pragma once

#include <tiffio.h>

#include <array>
#include <cstdarg>

#include "loaders/image/decoders/decoder.h"

namespace vlm::loaders {

/// libtiff on bytes in memory, with its messages kept from stderr.
class TiffFile {
 public:
  explicit TiffFile(std::span<const std::byte> bytes);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  TIFF* get() const { return tiff_.get(); }

  /// A tag's value, its default in the standard, or else `absent`. T must be the tag's own type.
  template <class T>
  T tag(std::uint32_t id, T absent = {}) const {
    TIFFGetFieldDefaulted(get(), id, &absent);
    return absent;
  }

  /// Throws unless `call` returns true with no damage reported. libtiff's fax and JPEG codecs
  /// report damage, make up the pixels and return success.
  template <class Call>
  void require(const Call& call) {
    damage_.front() = '\0';
    if (!call() || damage_.front() != '\0') fail_with_report();
  }

 private:
  [[noreturn]] void fail_with_report() const;

  static TiffFile& self(void* handle) { return *static_cast<TiffFile*>(handle); }
  static tmsize_t on_read(thandle_t handle, void* out, tmsize_t size);
  static toff_t on_seek(thandle_t handle, toff_t offset, int origin);
  static int on_error(TIFF* tiff, void* handle, const char* module, const char* format,
                      va_list arguments);
  static int on_warning(TIFF* tiff, void* handle, const char* module, const char* format,
                        va_list arguments);

  std::span<const std::byte> bytes_;
  toff_t position_ = 0;
  std::array<char, 256> damage_{};  ///< The first report.
  Owned<TIFF, TIFFClose> tiff_;
};

}  // namespace vlm::loaders
