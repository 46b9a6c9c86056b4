#include "loaders/image/decoders/tiff_samples.h"

#include <algorithm>
#include <bit>

namespace vlm::loaders {
namespace {

constexpr int kMaxSamplesPerPixel = 8;

[[noreturn]] void refuse(std::string_view feature) { fail_unsupported(ImageFormat::Tiff, feature); }

}  // namespace

TiffSamples::TiffSamples(const TiffFile& file, std::uint16_t photometric)
    : bits_(file.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE)),
      samples_per_pixel_(file.tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL)),
      separate_(file.tag<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE) {
  const auto type = file.tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
  if (type != SAMPLEFORMAT_UINT && type != SAMPLEFORMAT_VOID) {
    refuse("signed or floating-point samples");
  }
  if (bits_ > 16 || !std::has_single_bit<unsigned>(bits_)) refuse("an unusual bit depth");
  if (samples_per_pixel_ > kMaxSamplesPerPixel) refuse("so many channels");

  switch (photometric) {
    case PHOTOMETRIC_MINISWHITE:
    case PHOTOMETRIC_MINISBLACK:
      for (int channel = 0; channel < 3; ++channel) {
        add_ramp(0, photometric == PHOTOMETRIC_MINISWHITE);
      }
      break;
    case PHOTOMETRIC_PALETTE: add_palette(file); break;
    case PHOTOMETRIC_RGB:
      for (int sample = 0; sample < 3; ++sample) add_ramp(sample);
      break;
    case PHOTOMETRIC_SEPARATED:
      layout_ = PixelLayout::Cmyk;
      for (int sample = 0; sample < 4; ++sample) add_ramp(sample);
      break;
    default: refuse("Lab or another unusual colour space");
  }
  if (channels_.back().sample >= samples_per_pixel_) {
    fail_damaged(ImageFormat::Tiff, "too few channels for its colour space");
  }
  add_alpha(file);
}

void TiffSamples::add_ramp(int sample, bool inverted) {
  const int top = (1 << std::min(bits_, 8)) - 1;
  Channel& channel = channels_.emplace_back(Channel{sample, {}});
  for (int level = 0; level <= top; ++level) {
    channel.values[level] = (inverted ? top - level : level) * 255 / top;
  }
}

void TiffSamples::add_palette(const TiffFile& file) {
  if (bits_ > 8) refuse("a 16-bit palette");
  const std::uint16_t* red = nullptr;
  const std::uint16_t* green = nullptr;
  const std::uint16_t* blue = nullptr;
  if (TIFFGetField(file.get(), TIFFTAG_COLORMAP, &red, &green, &blue) == 0) {
    fail_damaged(ImageFormat::Tiff, "its palette is missing");
  }
  for (const std::uint16_t* palette : {red, green, blue}) {
    Channel& channel = channels_.emplace_back(Channel{0, {}});
    for (int level = 0; level < 1 << bits_; ++level) channel.values[level] = palette[level] >> 8;
  }
}

void TiffSamples::add_alpha(const TiffFile& file) {
  const int sample = channels_.back().sample + 1;
  if (sample == samples_per_pixel_) return;
  std::uint16_t count = 0;
  const std::uint16_t* kinds = nullptr;
  TIFFGetField(file.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
  if (count == 0 || kinds[0] == EXTRASAMPLE_UNSPECIFIED) return;

  const bool premultiplied = kinds[0] == EXTRASAMPLE_ASSOCALPHA;
  if (layout_ == PixelLayout::Cmyk) {
    // Ink that is scaled by its alpha already lies on white paper.
    if (premultiplied) return;
    refuse("both CMYK and alpha");
  }
  layout_ = premultiplied ? PixelLayout::PremultipliedRgba : PixelLayout::Rgba;
  add_ramp(sample);
}

/// A byte for each sample. libtiff has put 16-bit samples in this machine's byte order.
const std::uint8_t* TiffSamples::to_levels(const std::uint8_t* line, Index samples) {
  if (bits_ == 8) return line;
  std::uint8_t* levels = levels_.reserve(samples);
  const int bits = bits_;
  if (bits == 16) {
    constexpr int kHighByte = std::endian::native == std::endian::little ? 1 : 0;
    for (Index i = 0; i < samples; ++i) levels[i] = line[2 * i + kHighByte];
  } else {
    for (Index i = 0, bit = 0; i < samples; ++i, bit += bits) {
      levels[i] = static_cast<std::uint8_t>(line[bit / 8] << bit % 8) >> (8 - bits);
    }
  }
  return levels;
}

void TiffSamples::unpack(const std::uint8_t* line, int plane, Index count, std::uint8_t* pixels) {
  const Index in_step = separate_ ? 1 : samples_per_pixel_;
  const Index out_step = bytes_per_pixel(layout_);
  const std::uint8_t* levels = to_levels(line, count * in_step);
  for (Index c = 0; c < out_step; ++c) {
    const Channel& channel = channels_[c];
    if (separate_ && channel.sample != plane) continue;
    const std::uint8_t* in = levels + (separate_ ? 0 : channel.sample);
    for (Index x = 0; x < count; ++x) pixels[x * out_step + c] = channel.values[in[x * in_step]];
  }
}

}  // namespace vlm::loaders
