#include <catch2/catch.hpp>
#include <cmath>

#include "loaders/json.h"
#include "models/generation_defaults.h"
#include "tests/models/small_minicpm.h"
#include "tests/support/errors.h"

namespace vlm::models {
namespace {

using Catch::Contains;

struct Pair : test::SmallMiniCpm {
  void refused(ErrorCode code, std::initializer_list<std::string> words,
               const LoadOptions& options = {}) const {
    test::check_refused([&] { load(options); }, code, words);
  }
};

TEST_CASE_METHOD(Pair, "Each tensor that is needed is missed by name") {
  for (test::GgufBuilder* file : {&decoder, &projector}) {
    const auto tensors = file->tensors;
    for (const auto& [name, tensor] : tensors) {
      // One is not needed, and without the other the last block is unexplained instead.
      if (name == "resampler.pos_embed_k" || name == "v.blk.2.attn_q.weight") continue;
      file->tensors.erase(name);
      refused(ErrorCode::BadModel, {"lacks", name}, {folder.path() / "mmproj.gguf"});
      file->tensors[name] = tensor;
    }
  }
}

TEST_CASE_METHOD(Pair, "A misshapen or unexplained tensor is named") {
  SECTION("misshapen") {
    decoder.tensors["blk.0.ffn_down.weight"] = random({64, kWidth});
    refused(ErrorCode::BadModel, {"blk.0.ffn_down.weight", "[64, 128]", "[128, 64]"});
  }
  SECTION("in the decoder") {
    decoder.tensors["blk.0.attn_output.bias"] = random({kWidth});
    refused(ErrorCode::Unsupported, {"model.gguf", "blk.0.attn_output.bias"});
  }
  SECTION("in the projector") {
    projector.tensors["v.pre_ln.weight"] = random({kTowerWidth});
    refused(ErrorCode::Unsupported, {"mmproj.gguf", "v.pre_ln.weight"});
  }
}

TEST_CASE_METHOD(Pair, "A configuration that cannot be run is refused by name") {
  const test::GgufBuilder sound = decoder;
  const auto with = [&](const std::string& key, auto value, ErrorCode code, const char* reason) {
    decoder = sound;
    decoder.set(key, value);
    refused(code, {"model.gguf", reason});
  };
  with("general.architecture", "mamba", ErrorCode::Unsupported, R"("mamba" is not supported)");
  with("qwen2.rope.scaling.type", "dynamic", ErrorCode::Unsupported, "dynamic");
  with("qwen2.rope.dimension_count", 32U, ErrorCode::Unsupported, "dimension_count");
  with("qwen2.attention.sliding_window", 512U, ErrorCode::Unsupported, "sliding window");
  with("qwen2.expert_count", 8U, ErrorCode::Unsupported, "expert_count");
  with("qwen2.attention.head_count", 0U, ErrorCode::BadModel, "head_count is 0");
  with("qwen2.attention.head_count_kv", 3U, ErrorCode::BadModel, "cannot share");
  with("qwen2.attention.key_length", 63U, ErrorCode::BadModel, "pairs");
  with("qwen2.block_count", 1U << 30, ErrorCode::BadModel, "blk.1.");
  with("qwen2.rope.freq_base", std::nanf(""), ErrorCode::BadModel, "freq_base");
  with("general.sampling.top_p", 2.0F, ErrorCode::BadModel, "top_p");
}

TEST_CASE_METHOD(Pair, "A projector that does not fit fails if named, and is passed over if not") {
  std::string reason;
  SECTION("another width") {
    projector.tensors["resampler.query"] = random({64, 256});
    reason = "256 wide";
  }
  SECTION("another family's") {
    projector.set("clip.projector_type", "idefics3");
    reason = "idefics3";
  }
  refused(ErrorCode::BadModel, {"model.gguf", "mmproj.gguf", reason},
          {folder.path() / "mmproj.gguf"});
  const Model model = load();
  CHECK_FALSE(model.vision);
  CHECK_THAT(model.why_no_vision, Contains("mmproj.gguf") && Contains(reason));
}

TEST_CASE_METHOD(Pair, "A text model of the right width does not take a projector") {
  decoder.set("tokenizer.ggml.token_type", std::vector(6, 1));
  refused(ErrorCode::BadModel, {"model.gguf", "mmproj.gguf", "no image tokens"},
          {folder.path() / "mmproj.gguf"});
  CHECK_THAT(load().why_no_vision, Contains("text-only"));
  refused(ErrorCode::InvalidArgument, {"vision blocks", "text-only"}, {.vision_blocks = 2});
}

TEST_CASE_METHOD(Pair, "The projector is found when exactly one fits") {
  test::GgufBuilder other = projector;
  folder.write("another.gguf", other.set("clip.projector_type", "mlp").bytes());
  CHECK(load().projector.value().path() == folder.path() / "mmproj.gguf");

  const auto twin = folder.write("twin.gguf", projector.bytes());
  refused(ErrorCode::InvalidArgument, {"several", "mmproj.gguf", "twin.gguf", "--mmproj"});
  CHECK(load({twin}).projector.value().path() == twin);
  test::check_refused([&] { load_model(twin.native()); }, ErrorCode::InvalidArgument,
                      {"is a projector"});
}

TEST_CASE_METHOD(Pair, "vision_blocks must be within the tower") {
  refused(ErrorCode::InvalidArgument, {"has 3"}, {.vision_blocks = GENERATE(0, 4)});
}

TEST_CASE("Sampling follows generation_config.json, and Ollama's parameters over that") {
  const test::TemporaryFolder folder;
  folder.write("config.json", "{}");
  const loaders::Checkpoint checkpoint(
      folder.write("model.safetensors", test::bytes_of(Index{2}) + "{}"));
  CHECK_FALSE(read_generation_defaults({}, checkpoint, {}).temperature);

  folder.write("generation_config.json", R"({"temperature": 0.6, "repetition_penalty": 1.5})");
  CHECK_FALSE(read_generation_defaults({}, checkpoint, {}).temperature);
  CHECK(read_generation_defaults({}, checkpoint, {}).repeat_penalty == 1.5F);

  folder.write("generation_config.json", R"({"do_sample": true, "temperature": 0.6})");
  CHECK(read_generation_defaults({}, checkpoint, {}).temperature == 0.6F);
  CHECK(read_generation_defaults({}, checkpoint, {}).top_k == 50);

  const auto parameters = folder.write("params", R"({"temperature": 0, "stop": ["<|im_start|>"]})");
  const GenerationDefaults stored =
      read_generation_defaults({}, checkpoint, {.parameters = loaders::read_json(parameters)});
  CHECK(stored.temperature == 0.0F);
  CHECK(stored.end_tokens == std::vector<std::string>{"<|im_start|>"});
}

}  // namespace
}  // namespace vlm::models
