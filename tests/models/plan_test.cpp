#include <algorithm>
#include <catch2/catch.hpp>
#include <random>

#include "models/minicpm_v/canvas.h"
#include "models/minicpm_v/slicing.h"
#include "models/smolvlm/tiling.h"
#include "tests/support/errors.h"

namespace vlm::models {
namespace {

Index count_patches(const ImagePlan& plan, Index patch) {
  Index patches = 0;
  for (const ViewPlan& view : plan.views)
    patches += view.size.width / patch * (view.size.height / patch);
  return patches;
}

TEST_CASE("MiniCPM-V slices as its makers' processor does") {
  struct Case {
    Size image;
    Index max_slices;
    Size overview, grid, slice;
    Index patches;
  };
  const auto [image, max_slices, overview, grid, slice, patches] = GENERATE(values<Case>({
      {{448, 448}, 9, {448, 448}, {}, {}, 1024},
      {{320, 240}, 9, {518, 392}, {}, {}, 1036},
      {{500, 375}, 9, {518, 392}, {}, {}, 1036},
      {{600, 300}, 9, {630, 322}, {}, {}, 1035},
      {{449, 449}, 9, {448, 448}, {1, 2}, {630, 322}, 3094},
      {{640, 480}, 9, {518, 392}, {2, 1}, {364, 546}, 3064},
      {{800, 600}, 9, {518, 392}, {2, 2}, {518, 392}, 5180},
      {{1024, 1024}, 9, {448, 448}, {3, 2}, {364, 546}, 7108},
      {{1920, 1080}, 9, {602, 336}, {4, 2}, {420, 476}, 9192},
      {{1920, 1080}, 2, {602, 336}, {2, 1}, {420, 476}, 3072},
      {{1920, 1080}, 1, {602, 336}, {}, {}, 1032},
      {{1719, 853}, 9, {630, 308}, {4, 2}, {448, 448}, 9182},
      {{4032, 3024}, 9, {518, 392}, {3, 3}, {518, 392}, 10360},
      {{3000, 100}, 9, {2436, 84}, {3, 1}, {1414, 140}, 4074},
  }));
  CAPTURE(image.width, image.height, max_slices);
  const ImagePlan plan = MiniCpmSlicing().plan(image, {max_slices}, 0);
  CHECK(plan.views.front().size == overview);
  CHECK(plan.slices == grid);
  CHECK(std::ssize(plan.views) == 1 + grid.width * grid.height);
  for (std::size_t view = 1; view < plan.views.size(); ++view)
    CHECK(plan.views[view].size == slice);
  CHECK(count_patches(plan, 14) == patches);
}

TEST_CASE("MiniCPM-V's markup numbers the image, and breaks lines only between rows") {
  const MiniCpmSlicing slicing{.tokens = 2, .placeholder = "E"};
  CHECK(slicing.plan({448, 448}, {}, 0).markup == "<image_id>0</image_id><image>EE</image>");
  CHECK(slicing.plan({800, 600}, {}, 12).markup ==
        "<image_id>12</image_id><image>EE</image><slice>EE</slice><slice>EE</slice>\n"
        "<slice>EE</slice><slice>EE</slice>");
}

TEST_CASE("MiniCPM-V 2.5 marks each slice as an image, and all of them as one slice") {
  const MiniCpmSlicing slicing{
      .tokens = 1, .numbers_images = false, .nests_slices = true, .placeholder = "E"};
  CHECK(slicing.plan({448, 448}, {}, 3).markup == "<image>E</image>");
  CHECK(slicing.plan({800, 600}, {}, 3).markup ==
        "<image>E</image><slice><image>E</image><image>E</image>\n"
        "<image>E</image><image>E</image></slice>");
}

TEST_CASE("MiniCPM-V 4.6 has a token for each square of 56 pixels") {
  const ImagePlan plan = MiniCpmSlicing{.step = 56, .tokens = {}}.plan({640, 480}, {}, 0);
  REQUIRE(plan.slices == Size{2, 1});
  CHECK(plan.views[0].size == Size{504, 392});
  CHECK(plan.views[0].tokens == 63);
  CHECK(plan.views[2].size == Size{392, 560});
  CHECK(plan.views[2].tokens == 70);
}

TEST_CASE("MiniCPM-V 4.7 stretches the overview over the slices, and puts markers on corners") {
  using Offsets = std::vector<ImagePositions::Offset>;
  const ImagePlan alone{.views = {{{3, 1}}}};
  CHECK(lay_on_canvas(alone, 1).offsets ==
        Offsets{{0, -1, -1}, {0, 0, 0}, {0, 0, 1}, {0, 0, 2}, {0, 1, 3}});
  CHECK(lay_on_canvas(alone, 1).extent == 4);

  const ImagePlan sliced{.views = {{{1, 3}}, {{2, 1}}, {{2, 1}}}, .slices = {1, 2}};
  const ImagePositions positions = lay_on_canvas(sliced, 1);
  // clang-format off
  CHECK(positions.offsets == Offsets{
      {0, -1, -1}, {0, 0, 0}, {0, 0, 0}, {0, 1, 0}, {0, 2, 2},  // Row 0.5 rounds to 0.
      {0, 0, 0}, {0, 0, 0}, {0, 0, 1}, {0, 0, 1},
      {0, 0, 2},                                                // The newline
      {0, 1, 0}, {0, 1, 0}, {0, 1, 1}, {0, 1, 1}});
  // clang-format on
  CHECK(positions.extent == 3);
}

TEST_CASE("SmolVLM tiles as transformers does, and within a limit by a shorter edge") {
  const auto [image, max_slices, scaled, grid] = GENERATE(table<Size, Index, Size, Size>({
      {Size{640, 480}, 64, Size{2048, 1536}, Size{4, 3}},
      {Size{1920, 1080}, 64, Size{2048, 1152}, Size{4, 3}},
      {Size{300, 1000}, 64, Size{614, 2048}, Size{2, 4}},
      {Size{1000, 1}, 64, Size{2048, 2}, Size{4, 1}},
      {Size{640, 480}, 11, Size{1536, 1152}, Size{3, 3}},
      {Size{640, 480}, 4, Size{1024, 768}, Size{2, 2}},
      {Size{640, 480}, 3, Size{2048, 1536}, Size{}},
      {Size{1000, 1}, 1, Size{2048, 2}, Size{}},
  }));
  CAPTURE(image.width, image.height, max_slices);
  const ImagePlan plan = SmolVlmTiling().plan(image, {max_slices}, 0);
  CHECK(plan.scaled == scaled);
  CHECK(plan.slices == grid);
  CHECK(std::ssize(plan.views) == 1 + grid.width * grid.height);
}

TEST_CASE("SmolVLM's markup names each tile, and ends with the whole image") {
  const SmolVlmTiling tiling{.longest_edge = 1024, .tokens = 1};
  const std::string whole = "<fake_token_around_image><global-img><image><fake_token_around_image>";
  CHECK(tiling.plan({100, 400}, {1}, 0).markup == whole);
  CHECK(tiling.plan({100, 400}, {}, 0).markup ==
        "<fake_token_around_image><row_1_col_1><image>\n"
        "<fake_token_around_image><row_2_col_1><image>\n\n" +
            whole);
}

TEST_CASE("Any shape within the limits gives a bounded number of views, each of the usual size") {
  std::mt19937 random(1);
  for (int trial = 0; trial < 5000; ++trial) {
    const Index short_side = 1 + random() % (trial % 2 ? 20 : 3000);
    const Index long_side = std::min<Index>(short_side * (1 + random() % kMaxAspectRatio), 80000);
    const Size image = trial % 3 ? Size{long_side, short_side} : Size{short_side, long_side};
    const Index most = 1 + random() % kMaxSlices;
    CAPTURE(image.width, image.height, most);

    const ImagePlan sliced = MiniCpmSlicing().plan(image, {most}, 0);
    REQUIRE(std::ssize(sliced.views) <= 1 + most);
    REQUIRE(count_patches(sliced, 14) <= 1500 * std::ssize(sliced.views));
    const ImagePlan tiled = SmolVlmTiling().plan(image, {most}, 0);
    REQUIRE(std::ssize(tiled.views) <= 1 + std::min<Index>(most, 16));
    REQUIRE((tiled.slices.width == 0) == (tiled.slices.height == 0));
  }
}

TEST_CASE("Plans past the limits are refused") {
  using test::check_refused;
  check_refused(
      [] {
        MiniCpmSlicing().plan({200000, 1}, {}, 0);
      },
      ErrorCode::LimitExceeded, {"200000x1", "crop"});
  check_refused([] { SmolVlmTiling().plan({1, 1001}, {}, 0); }, ErrorCode::LimitExceeded, {"1000"});
  check_refused(
      [] {
        MiniCpmSlicing().plan({9, 9}, {.downsample = 4}, 0);
      },
      ErrorCode::InvalidArgument, {"no choice"});
  check_refused(
      [] {
        SmolVlmTiling().plan({9, 9}, {.downsample = 16}, 0);
      },
      ErrorCode::InvalidArgument, {"no choice"});
  for (const Index slices : {0, 65}) {
    check_refused(
        [&] {
          SmolVlmTiling().plan({9, 9}, {slices}, 0);
        },
        ErrorCode::InvalidArgument, {"from 1 to 64"});
  }
}

}  // namespace
}  // namespace vlm::models
