#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <cstdlib>

#include "loaders/store/gguf_choice.h"
#include "loaders/store/hub_files.h"
#include "loaders/store/location.h"
#include "tests/support/errors.h"
#include "tests/support/gguf_builder.h"
#include "tests/support/temporary_folder.h"

namespace vlm::loaders {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;
using test::check_refused;

std::string gguf(const char* architecture) {
  return test::GgufBuilder().set("general.architecture", architecture).bytes();
}

/// Points both stores at an empty folder.
struct Stores : test::TemporaryFolder {
  Stores() {
    setenv("OLLAMA_MODELS", (path() / "ollama").c_str(), 1);
    setenv("HF_HUB_CACHE", (path() / "hub").c_str(), 1);
  }

  fs::path blob(char digit) const {
    return path() / "ollama/blobs" / ("sha256-" + std::string(64, digit));
  }

  /// Writes the blob, and returns its entry for a manifest.
  std::string layer(const std::string& kind, char digit, const std::string& contents) const {
    write(blob(digit), contents);
    return fmt::format(
        R"({{"mediaType": "application/vnd.ollama.image.{}", "digest": "sha256:{}", "size": {}}})",
        kind, std::string(64, digit), contents.size());
  }

  void manifest(const std::string& name, const std::string& layers) const {
    write("ollama/manifests/" + name, R"({"schemaVersion": 2, "layers": [)" + layers + "]}");
  }

  /// A file of owner/repo, as a link to its blob.
  fs::path cache(const std::string& name, const std::string& contents = "{}") {
    write("hub/models--owner--repo/refs/main", "c0ffee\n");
    const auto target = write(fmt::format("hub/models--owner--repo/blobs/{}", ++blobs), contents);
    fs::path link = path() / "hub/models--owner--repo/snapshots/c0ffee" / name;
    fs::create_directories(link.parent_path());
    fs::create_symlink(target.lexically_relative(link.parent_path()), link);
    return link;
  }

  int blobs = 0;
};

TEST_CASE_METHOD(Stores, "An Ollama name gives the model, its projector and its settings") {
  manifest("registry.ollama.ai/library/seer/latest",
           layer("model", 'a', "weights") + "," + layer("projector", 'b', "tower") + "," +
               layer("template", 'c', "{{ .Prompt }}") + "," + layer("system", 'd', "Be brief.") +
               "," + layer("params", 'e', R"({"temperature": 0.25})"));
  const ModelLocation found = locate_model(
      GENERATE("seer", "Seer:LATEST", "library/seer", "registry.ollama.ai/library/seer:latest"));
  CHECK(found.model == blob('a'));
  CHECK(found.projector == blob('b'));
  CHECK(found.system_prompt == "Be brief.");
  CHECK(found.parameters.get<double>("temperature") == 0.25);
}

TEST_CASE_METHOD(Stores, "Ollama's own host comes first, unless another is named") {
  manifest("a.example:5000/team/seer/8b", layer("model", 'a', "theirs"));
  manifest("registry.ollama.ai/team/seer/8b", layer("model", 'b', "own"));
  CHECK(locate_model("team/seer:8b").model == blob('b'));
  CHECK(locate_model("a.example:5000/team/seer:8b").model == blob('a'));
  for (const char* name : {"seer:8b", "team/seer", "b.example/team/seer:8b", "team/..:team", ""}) {
    check_refused([&] { locate_model(name); }, ErrorCode::Io, {"cannot find", name});
  }
}

TEST_CASE_METHOD(Stores, "An Ollama model that cannot be honoured is refused") {
  const auto refused = [&](const std::string& layers, ErrorCode code, const std::string& reason) {
    manifest("registry.ollama.ai/library/seer/latest", layers);
    check_refused([] { locate_model("seer"); }, code, {reason});
  };
  const std::string model = layer("model", 'a', "weights");
  refused(model + "," + layer("adapter", 'b', "lora"), ErrorCode::Unsupported, "adapter");
  refused(layer("tensor", 'b', "one"), ErrorCode::Unsupported, "not stored as a GGUF");
  refused(layer("model", 'X', "weights"), ErrorCode::BadModel, "not a digest");
  write(blob('a'), "wei");
  refused(model, ErrorCode::BadModel, "incomplete; run `ollama pull seer`");
}

TEST_CASE("Hugging Face names") {
  for (const char* name : {"a/b.1:Q8_0", "hf.co/a/b.1:Q8_0", "https://huggingface.co/a/b.1:Q8_0"}) {
    const HubName parsed = parse_hub_name(name).value();
    CHECK(parsed.repository == "a/b.1");
    CHECK(parsed.quant == "Q8_0");
  }
  for (const char* name : {"b", "a/", "/b", "a/b/c", "../b", "a/..", "a/b:", "a b/c"}) {
    CHECK_FALSE(parse_hub_name(name));
  }
}

TEST_CASE("The cache's root is the first that the environment names") {
  const std::vector<std::pair<const char*, std::string>> roots{
      {"HF_HUB_CACHE", "/x"},
      {"HUGGINGFACE_HUB_CACHE", "/x"},
      {"HF_HOME", "/x/hub"},
      {"XDG_CACHE_HOME", "/x/huggingface/hub"},
      {"HOME", "/x/.cache/huggingface/hub"}};
  for (const auto& root : roots) setenv(root.first, "/later", 1);
  for (const auto& [variable, root] : roots) {
    setenv(variable, "/x", 1);
    CHECK(hub_repository_folder("a/b") == root + "/models--a--b");
    setenv(variable, "", 1);
  }
}

TEST_CASE_METHOD(Stores, "A cached checkpoint counts once it is whole") {
  cache("model.safetensors.index.json", R"({"weight_map": {"a": "model-1.safetensors"}})");
  const fs::path snapshot = cache("config.json", R"({"vision_config": {}})").parent_path();
  const Names needed{"tokenizer.json", "tokenizer_config.json", "model-1.safetensors",
                     "preprocessor_config.json"};
  const std::string last = needed.at(GENERATE(0, 1, 2, 3));
  for (const std::string& name : needed) {
    if (name != last) cache(name);
  }
  CHECK_FALSE(find_model("owner/repo"));
  cache(last);
  CHECK(locate_model("owner/repo").model == snapshot);
}

TEST_CASE_METHOD(Stores, "Cached GGUFs are chosen by quantization") {
  const fs::path everyday = cache("m-Q4_K_M.gguf");
  const fs::path half = cache("m-f16.gguf");
  cache("m-bf16.gguf");
  cache("mmproj-m-Q8_0.gguf");
  const fs::path projector = cache("mmproj-m-f16.gguf");
  CHECK(locate_model("hf.co/owner/repo").model == everyday);
  CHECK(locate_model("owner/repo:F16").model == half);
  CHECK(locate_model("owner/repo").projector == projector);

  const fs::path first_part = cache("Q8_0/m-Q8_0-00001-of-00002.gguf");
  CHECK_FALSE(find_model("owner/repo:Q8_0"));
  cache("Q8_0/m-Q8_0-00002-of-00002.gguf");
  CHECK(locate_model("owner/repo:Q8_0").model == first_part);
}

TEST_CASE("Only the files that a name needs are chosen from a repository") {
  const Names checkpoint{"README.md",        "config.json",       "model.safetensors",
                         "onnx/config.json", "other.safetensors", "pytorch_model.bin",
                         "tokenizer.json"};
  CHECK(choose_hub_files(checkpoint, {"a/b"}) ==
        Names{"config.json", "model.safetensors", "tokenizer.json"});

  const Names drafted{"config.json", "model.safetensors", "dspark/config.json",
                      "dspark/model-1.safetensors", "dspark/model.safetensors.index.json"};
  CHECK(choose_hub_files(drafted, {"a/b"}) == drafted);

  const Names ggufs{"m-IQ4_XS.gguf",
                    "m-UD-Q4_K_XL.gguf",
                    "m-Q8_0-00001-of-00002.gguf",
                    "m-Q8_0-00002-of-00002.gguf",
                    "m-Q4_K_M.gguf",
                    "mmproj-F32.gguf",
                    "mmproj-F16.gguf"};
  CHECK(choose_hub_files(ggufs, {"a/b"}) == Names{ggufs[4], ggufs[6]});
  CHECK(choose_hub_files(ggufs, {"a/b", "q8_0"}) == Names{ggufs[2], ggufs[3], ggufs[6]});
  check_refused(
      [&] {
        choose_hub_files(ggufs, {"a/b", "Q6_K"});
      },
      ErrorCode::InvalidArgument, {"Q6_K", "m-Q4_K_M"});

  // A repository is one model, even if its files are not named alike.
  const Names uneven{"Model-7.6B-Q4_K_M-imat.gguf", "ggml-model-Q4_0.gguf",
                     "ggml-model-Q4_K_M.gguf", "other-f16.gguf"};
  CHECK(choose_hub_files(uneven, {"a/b"}) == Names{uneven[2]});
}

TEST_CASE_METHOD(Stores, "A folder of GGUFs must hold one model") {
  write("models/vision.gguf", gguf("clip"));
  write("models/._seer-Q8_0.gguf", "a resource fork");
  write("models/seer-f16.gguf", gguf("llama"));
  const fs::path model = write("models/seer-Q8_0.gguf", gguf("llama"));
  CHECK(locate_model(model.parent_path().native()).model == model);

  write("models/other-Q8_0.gguf", gguf("llama"));
  check_refused([&] { locate_model(model.parent_path().native()); }, ErrorCode::InvalidArgument,
                {"several models", "other-Q8_0.gguf"});
}

TEST_CASE_METHOD(Stores, "Projectors are found beside the link, by their content") {
  const fs::path model = cache("m.gguf", gguf("llama"));
  const fs::path cut = cache("mmproj-cut.gguf", "GGUF");
  const fs::path projector = cache("vision.GGUF", gguf("clip"));
  cache("notes.gguf", "not a model");
  CHECK(projectors_beside(model) == std::vector{cut, projector});
}

}  // namespace
}  // namespace vlm::loaders
