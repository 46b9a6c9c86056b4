#include "loaders/image/image.h"

#include <algorithm>
#include <array>
#include <catch2/catch.hpp>
#include <string>
#include <vector>

#include "base/cancellation.h"
#include "base/error.h"
#include "loaders/image/canvas.h"
#include "loaders/image/decode.h"
#include "loaders/image/resize.h"

namespace vlm::loaders {
namespace {

using namespace std::string_literals;
using Catch::Contains;
using Samples = std::vector<int>;

Samples samples_of(const Image& image) {
  const auto pixels = image.pixels();
  return {pixels.data, pixels.data + pixels.rows * pixels.cols};
}

Samples reds_of(const Image& image) {
  const Samples samples = samples_of(image);
  Samples reds;
  for (std::size_t i = 0; i < samples.size(); i += Image::kChannels) reds.push_back(samples[i]);
  return reds;
}

Image grey_image(const Samples& levels, Index width) {
  Image image(width, std::ssize(levels) / width);
  for (Index i = 0; i < std::ssize(levels); ++i) {
    std::fill_n(image.mutable_pixels().data + i * Image::kChannels, Image::kChannels, levels[i]);
  }
  return image;
}

std::span<const std::byte> bytes_of(const std::string& file) {
  return std::as_bytes(std::span(file));
}

std::string little(std::uint32_t value, int size) {
  std::string field;
  for (int i = 0; i < size; ++i) field += static_cast<char>(value >> 8 * i);
  return field;
}

std::string bmp_header(int width, int height) {
  return "BM" + std::string(8, '\0') + little(54, 4) + little(40, 4) + little(width, 4) +
         little(height, 4) + little(1, 2) + little(24, 2) + std::string(24, '\0');
}

auto has_code(ErrorCode code) {
  return Catch::Predicate<Error>([code](const Error& error) { return error.code() == code; });
}

TEST_CASE("raw pixels skip the gap between lines, and transparency becomes white") {
  const std::array<std::uint8_t, 18> data{10, 20, 30, 255, 10, 20, 30, 0,   99,
                                          0,  0,  0,  128, 1,  2,  3,  255, 99};
  CHECK(samples_of(Image(data.data(), 2, 2, 9, PixelLayout::Rgba)) ==
        Samples{10, 20, 30, 255, 255, 255, 127, 127, 127, 1, 2, 3});
  CHECK(samples_of(Image(data.data(), 1, 2, 4, PixelLayout::Rgb)) ==
        Samples{10, 20, 30, 10, 20, 30});
  CHECK_THROWS_MATCHES(Image(data.data(), 2, 2, 7, PixelLayout::Rgba), Error,
                       has_code(ErrorCode::InvalidArgument));
}

TEST_CASE("each layout of raw pixels gives RGB") {
  using enum PixelLayout;
  const auto [layout, rgb] = GENERATE(table<PixelLayout, Samples>({
      {Rgbx, {10, 20, 30, 1, 2, 3}},
      {PremultipliedRgba, {214, 224, 234, 1, 2, 3}},
      {Bgr, {30, 20, 10, 2, 1, 51}},
      {Bgrx, {30, 20, 10, 3, 2, 1}},
      {Bgra, {210, 208, 206, 3, 2, 1}},
      {PremultipliedBgra, {234, 224, 214, 3, 2, 1}},
      {Gray, {10, 10, 10, 20, 20, 20}},
  }));
  const std::array<std::uint8_t, 8> data{10, 20, 30, 51, 1, 2, 3, 255};
  CHECK(samples_of(Image(data.data(), 2, 1, 2 * bytes_per_pixel(layout), layout)) == rgb);
}

TEST_CASE("each orientation turns lines upright as they arrive") {
  const auto [tag, upright] = GENERATE(table<int, Samples>({
      {1, {1, 2, 3, 4, 5, 6}},
      {2, {3, 2, 1, 6, 5, 4}},
      {3, {6, 5, 4, 3, 2, 1}},
      {4, {4, 5, 6, 1, 2, 3}},
      {5, {1, 4, 2, 5, 3, 6}},
      {6, {4, 1, 5, 2, 6, 3}},
      {7, {6, 3, 5, 2, 4, 1}},
      {8, {3, 6, 2, 5, 1, 4}},
      {9, {1, 2, 3, 4, 5, 6}},
  }));
  const Index lines = GENERATE(1, 2);
  CAPTURE(tag, lines);
  const Image stored = grey_image({1, 2, 3, 4, 5, 6}, 3);
  const Orientation orientation = orientation_from_tag(tag);
  Canvas canvas(orientation.transpose ? 2 : 3, orientation.transpose ? 3 : 2, orientation);
  for (Index y = 0; y < stored.height(); y += lines) {
    canvas.append(stored.pixels().slice_rows(y, lines), PixelLayout::Rgb);
  }
  const Image image = std::move(canvas).finish();
  CHECK(reds_of(image) == upright);
}

TEST_CASE("EXIF is read in both byte orders, and ignored when cut") {
  const std::string exif = GENERATE("MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\6"s,
                                    "Exif\0\0II*\0\x08\0\0\0\1\0\x12\1\3\0\1\0\0\0\6\0"s,
                                    "MM\0*\0\0\0\x08\0\1\1\x12\0\4\0\0\0\1\0\0\0\6"s);
  CHECK(orientation_from_metadata(bytes_of(exif), "") == orientation_from_tag(6));
  for (std::size_t size = 0; size < exif.size(); ++size) {
    CHECK(orientation_from_metadata(bytes_of(exif).first(size), "") == Orientation{});
  }
}

TEST_CASE("text and video are not taken for pictures") {
  const std::string file = GENERATE(""s, "BMW service history, 2019 to 2024"s, "<?xml ?><notes/>"s,
                                    "\0\0\0\x14"
                                    "ftypisom\0\0\0\0mp41avif"s,
                                    "RIFF\0\0\0\0WAVEfmt "s);
  CHECK_FALSE(identify_image(bytes_of(file)).has_value());
  CHECK_THROWS_MATCHES(probe_image(bytes_of(file)), Error, has_code(ErrorCode::BadImage));
}

TEST_CASE("formats without a decoder are refused by name") {
  const auto [file, name] = GENERATE(table<std::string, std::string>({
      {"%PDF-1.7\n", "PDF"},
      {"<?xml version='1.0'?>\n<svg/>", "SVG"},
      {"\xFF\x0A\xFA", "JPEG XL"},
      {"8BPS\0\1"s, "Photoshop"},
      {"II*\0\x10\0\0\0CR\2\0"s, "camera raw"},
  }));
  CHECK_THROWS_WITH(probe_image(bytes_of(file)), Contains(name));
  CHECK_THROWS_MATCHES(decode_image(bytes_of(file)), Error, has_code(ErrorCode::Unsupported));
}

TEST_CASE("sizes are known and limited from the header alone") {
  const ImageInfo info = probe_image(bytes_of(bmp_header(16320, 12240)));
  CHECK(info.format == ImageFormat::Bmp);
  CHECK(info.width == 16320);
  CHECK(info.height == 12240);
  CHECK(info.pages == 1);

  const std::string file = GENERATE(bmp_header(16000, 16000), bmp_header(1'000'001, 1),
                                    bmp_header(0x7FFFFFFF, 0x7FFFFFFF));
  CHECK_THROWS_MATCHES(probe_image(bytes_of(file)), Error, has_code(ErrorCode::LimitExceeded));
  CHECK_THROWS_WITH(decode_image(bytes_of(file)), Contains("250 megapixels"));
}

TEST_CASE("a file decodes only whole, and only its own pages") {
  const std::string file = bmp_header(1, 2) + "\1\2\3\0\4\5\6\0"s;
  CHECK(samples_of(decode_image(bytes_of(file))) == Samples{6, 5, 4, 3, 2, 1});
  CHECK_THROWS_WITH(decode_image(bytes_of(file), 1), Contains("no page 2"));
  for (std::size_t size = 0; size < file.size(); ++size) {
    CHECK_THROWS_MATCHES(decode_image(bytes_of(file).first(size)), Error,
                         has_code(ErrorCode::BadImage));
  }
}

TEST_CASE("bicubic resizing gives Pillow's values along either axis") {
  const auto [from, to] = GENERATE(table<Samples, Samples>({
      {{0, 50, 100, 255, 255, 0, 10, 200}, {56, 185, 76}},
      {{0, 50, 100, 255}, {0, 21, 57, 86, 185, 255}},
      {{7, 200}, {7, 200}},
  }));
  CHECK(reds_of(resize(grey_image(from, std::ssize(from)), std::ssize(to), 1, Filter::Bicubic)) ==
        to);
  CHECK(reds_of(resize(grey_image(from, 1), 1, std::ssize(to), Filter::Bicubic)) == to);
}

TEST_CASE("a large picture is resized in bands, between which it can be cancelled") {
  const auto [width, height] = GENERATE(table<Index, Index>({{100, 4000}, {6000, 100}}));
  const Image large(6000, 4000);
  int polls = 0;
  const auto on_third_poll = [&] { return ++polls >= 3; };
  const FunctionRef<bool()> cancelled = on_third_poll;
  const CancellationScope scope(cancelled);
  CHECK_THROWS_MATCHES(resize(large, width, height, Filter::Bicubic), Error,
                       has_code(ErrorCode::Cancelled));
}

}  // namespace
}  // namespace vlm::loaders
