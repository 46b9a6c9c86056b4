#include "kernels/image/resample.h"

#include <algorithm>
#include <catch2/catch.hpp>
#include <vector>

#include "tests/kernels/support.h"

namespace vlm::kernels {
namespace {

constexpr Index kChannels = 3;

Index pick(Index least, Index most, std::mt19937_64& random) {
  return std::uniform_int_distribution<Index>(least, most)(random);
}

/// Random pixels that end at a guard page, with a gap between lines.
class RandomPicture {
 public:
  RandomPicture(Index width, Index height, std::mt19937_64& random)
      : memory_(height * (width * kChannels + kGap) - kGap),
        view_{reinterpret_cast<std::uint8_t*>(memory_.bytes().data()), height, width * kChannels,
              width * kChannels + kGap} {
    std::ranges::generate(memory_.bytes(), [&] { return static_cast<std::byte>(random()); });
  }

  MatrixView<std::uint8_t> view() const { return view_; }
  std::vector<std::uint8_t> bytes() const {
    return {view_.data, view_.data + memory_.bytes().size()};
  }

 private:
  static constexpr Index kGap = 5;
  test::GuardedBytes memory_;
  MatrixView<std::uint8_t> view_;
};

/// Weights of both signs that take sums past both ends of a byte, but not past 32 bits.
class RandomFilter {
 public:
  RandomFilter(Index from, Index to, std::mt19937_64& random) : weights_(to) {
    for (std::vector<std::int32_t>& weights : weights_) {
      const Index count = pick(1, std::min<Index>(from, 14), random);
      const Index largest = (Index{2} << kTapWeightBits) / count;
      for (Index i = 0; i < count; ++i) weights.push_back(pick(-largest / 2, largest, random));
      taps.push_back({pick(0, from - count, random), count, weights.data()});
    }
  }

  std::vector<Taps> taps;

 private:
  std::vector<std::vector<std::int32_t>> weights_;
};

std::uint8_t weighted_sum(const Taps& taps, const std::uint8_t* samples, Index step) {
  Index sum = Index{1} << (kTapWeightBits - 1);
  for (Index i = 0; i < taps.count; ++i) {
    sum += Index{taps.weights[i]} * samples[(taps.first + i) * step];
  }
  return std::clamp<Index>(sum >> kTapWeightBits, 0, 255);
}

TEST_CASE("resampling equals the plain sums and leaves the gaps between lines alone") {
  const bool vertical = GENERATE(false, true);
  const Index width = GENERATE(1, 5, 6, 21, 22, 64, 131);
  const Index height = GENERATE(1, 15, 16, 33, 64, 150);
  const Index size = GENERATE(1, 23, 170);
  CAPTURE(vertical, width, height, size);
  std::mt19937_64 random(width * height + size);
  const RandomPicture input(width, height, random);
  const RandomPicture output(vertical ? width : size, vertical ? size : height, random);
  const RandomFilter filter(vertical ? height : width, size, random);
  const auto in = input.view();
  const auto out = output.view();

  std::vector<std::uint8_t> expected = output.bytes();
  for (Index y = 0; y < out.rows; ++y) {
    for (Index x = 0; x < out.cols; ++x) {
      expected[y * out.stride + x] =
          vertical ? weighted_sum(filter.taps[y], in.data + x, in.stride)
                   : weighted_sum(filter.taps[x / kChannels], in.row(y) + x % kChannels, kChannels);
    }
  }
  const auto resample = vertical ? resample_vertically : resample_horizontally;
  resample(test::tested_isa().table, in, filter.taps, out);
  CHECK(std::ranges::equal(output.bytes(), expected));
}

}  // namespace
}  // namespace vlm::kernels
