#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "loaders/image/decoders/tiff_file.h"

namespace vlm::loaders {

/// Turns the samples of a grey, palette, RGB or CMYK page into 8-bit pixels. libtiff's own RGBA
/// reader drops a palette's alpha, takes padding for alpha, and cannot read 16-bit CMYK.
class TiffSamples {
 public:
  /// Throws Unsupported for any other kind of page.
  TiffSamples(const TiffFile& file, std::uint16_t photometric);

  PixelLayout layout() const { return layout_; }
  /// How many planes hold samples that matter: 1 if the samples are interleaved.
  int planes() const { return separate_ ? channels_.back().sample + 1 : 1; }

  /// Writes the channels that one line of `plane` holds into `count` pixels.
  void unpack(const std::uint8_t* line, int plane, Index count, std::uint8_t* pixels);

 private:
  /// A byte of the output pixel: which stored sample it comes from, and its value for each level.
  struct Channel {
    int sample;
    std::array<std::uint8_t, 256> values;
  };

  void add_ramp(int sample, bool inverted = false);
  void add_palette(const TiffFile& file);
  void add_alpha(const TiffFile& file);
  const std::uint8_t* to_levels(const std::uint8_t* line, Index samples);

  int bits_;
  int samples_per_pixel_;
  bool separate_;
  PixelLayout layout_ = PixelLayout::Rgb;
  std::vector<Channel> channels_;
  Buffer<std::uint8_t> levels_;
};

}  // namespace vlm::loaders
