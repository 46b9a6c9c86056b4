// The published projector misleads in several ways. Each case here is one of them.

#include <algorithm>
#include <catch2/catch.hpp>
#include <cmath>
#include <random>

#include "tests/models/small_minicpm.h"
#include "tests/support/errors.h"

namespace vlm::models {
namespace {

struct Seer : test::SmallMiniCpm {
  /// The embeddings of a noisy picture's overview.
  std::vector<float> encode(Size size = {448, 448}, const LoadOptions& options = {}) const {
    loaders::Image image(size.width, size.height);
    const auto pixels = image.mutable_pixels();
    std::generate_n(pixels.data, pixels.rows * pixels.cols, std::mt19937(1));

    const Model model = load(options);
    const ImagePlan plan = model.vision->plan(size.width, size.height, {.max_slices = 1}, 0);
    const std::vector<loaders::Image> views = model.vision->cut(image, plan);
    const Index tokens = plan.views[0].tokens;
    std::vector<float> rows(tokens * kWidth);
    kernels::Compute compute(1, kernels::Precision::Exact);
    compute.run([&] { model.vision->encode(compute, views[0], {rows.data(), tokens, kWidth}); });
    REQUIRE(std::ranges::all_of(rows, [](float value) { return std::isfinite(value); }));
    return rows;
  }
};

TEST_CASE_METHOD(Seer, "Every block runs, though block_count is one short") {
  const std::vector<float> all = encode();
  CHECK(all == encode({448, 448}, {.vision_blocks = kBlocks}));

  const std::vector<float> declared = encode({448, 448}, {.vision_blocks = kBlocks - 1});
  CHECK(all != declared);
  std::erase_if(projector.tensors,
                [](const auto& entry) { return entry.first.starts_with("v.blk.2."); });
  CHECK(encode() == declared);
}

TEST_CASE_METHOD(Seer, "The MLP's layers are told apart by shape, not by name") {
  const std::vector<float> swapped = encode();
  for (Index index = 0; index < kBlocks; ++index) {
    const std::string block = "v.blk." + std::to_string(index);
    std::swap(projector.tensors[block + ".ffn_up.weight"],
              projector.tensors[block + ".ffn_down.weight"]);
    std::swap(projector.tensors[block + ".ffn_up.bias"],
              projector.tensors[block + ".ffn_down.bias"]);
  }
  CHECK(encode() == swapped);
}

TEST_CASE_METHOD(Seer, "The stored table of sines is not used, so a view may be longer than it") {
  constexpr Size kBanner{3000, 100};  // 174 patches long
  projector.tensors["resampler.pos_embed_k"] = random({4900, kWidth});
  const std::vector<float> with_table = encode(kBanner);
  projector.tensors.erase("resampler.pos_embed_k");
  CHECK(encode(kBanner) == with_table);
}

TEST_CASE_METHOD(Seer, "image_size is the scale of slicing, and the table's side is its own") {
  CHECK(load().vision->plan(100, 100, {}, 0).views[0].size == Size{448, 448});

  // 32 patches take the positions 0, 2, 4, ..., 67 of 70.
  const auto change_position = [&](Index y, Index x) {
    const std::string row = random({kTowerWidth}).data;
    projector.tensors["v.position_embd.weight"].data.replace((70 * y + x) * row.size(), row.size(),
                                                             row);
  };
  const std::vector<float> before = encode();
  change_position(0, 1);
  change_position(69, 69);
  CHECK(encode() == before);
  change_position(67, 67);
  CHECK(encode() != before);

  projector.set("clip.vision.image_size", 981U);
  test::check_refused([&] { load(); }, ErrorCode::BadModel, {"981 pixels"});
}

TEST_CASE_METHOD(Seer, "The number of queries comes from their tensor") {
  projector.set("clip.minicpmv_query_num", 0U);
  projector.tensors["resampler.query"] = random({96, kWidth});
  CHECK(std::ssize(encode()) == 96 * kWidth);
}

TEST_CASE_METHOD(Seer, "Without use_gelu the activation is another, and is refused") {
  projector.set("clip.use_gelu", false);
  test::check_refused([&] { load(); }, ErrorCode::Unsupported, {"clip.use_gelu"});
}

TEST_CASE_METHOD(Seer, "An unknown version is refused, with those that are known") {
  projector.set("clip.minicpmv_version", 1);
  test::check_refused([&] { load(); }, ErrorCode::Unsupported,
                      {"clip.minicpmv_version = 1", "MiniCPM-V 2.5", "MiniCPM-o 4.5"});
}

TEST_CASE_METHOD(Seer, "A projector without a version is of 2.5, and does not fit a Qwen2") {
  projector.keys.erase("clip.minicpmv_version");
  test::check_refused([&] { load(); }, ErrorCode::BadModel, {"version 2.5", "model.gguf"});
}

TEST_CASE_METHOD(Seer, "Markers that conversion from SentencePiece calls normal still count") {
  decoder.set("tokenizer.ggml.token_type", std::vector{1, 2, 1, 1, 1, 1});
  CHECK(load().vision == nullptr);
  decoder.set("tokenizer.ggml.model", "llama");
  CHECK(load().vision != nullptr);
}

TEST_CASE_METHOD(Seer, "The makers' sampling applies unless the file has its own") {
  decoder.set("general.sampling.top_k", 20);
  const GenerationDefaults defaults = load().defaults;
  CHECK(defaults.temperature == 0.7F);
  CHECK(defaults.top_p == 0.8F);
  CHECK(defaults.repeat_penalty == 1.05F);
  CHECK(defaults.top_k == 20);
}

}  // namespace
}  // namespace vlm::models
