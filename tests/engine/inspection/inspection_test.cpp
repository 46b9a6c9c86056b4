#include <fmt/core.h>

#include <array>
#include <catch2/catch.hpp>
#include <string>

#include "tests/engine/tiny_model.h"
#include "vlm/checkpoint.h"
#include "vlm/vlm.hpp"

extern "C" int bits_read_from_c(const char* model);

namespace vlm {
namespace {

using test::TemporaryFolder;
using test::TinyModel;
using Config = Owned<vlm_quantization_config, vlm_quantization_config_free>;

struct Part {
  std::string leaf;
  std::string type;
  int rows;
  int cols;
};

/// A checkpoint whose one module, of zeros, is the head.
class OneModule : public TemporaryFolder {
 public:
  OneModule(const std::string& config, const std::vector<Part>& parts) {
    std::string header;
    int end = 0;
    for (const auto& [leaf, type, rows, cols] : parts) {
      const int start = end;
      end += rows * cols * (type.ends_with("32") ? 4 : 1);
      header += fmt::format(
          R"({}"lm_head.{}": {{"dtype": "{}", "shape": [{}, {}], "data_offsets": [{}, {}]}})",
          header.empty() ? "{" : ",", leaf, type, rows, cols, start, end);
    }
    header += '}';
    const std::uint64_t length = header.size();
    write("model.safetensors", std::string(reinterpret_cast<const char*>(&length), sizeof length) +
                                   header + std::string(end, '\0'));
    write("config.json", R"({"quantization_config": {)" + config + "}}");
  }

  Config read() const {
    vlm_quantization_config* config = nullptr;
    check(vlm_quantization_config_read(path().c_str(), &config));
    return Config(config);
  }
};

std::vector<Part> gptq_parts() {
  return {{"qweight", "I32", 4, 32}, {"qzeros", "I32", 1, 4}, {"scales", "F32", 1, 32}};
}
std::vector<Part> awq_parts() {
  return {{"qweight", "I32", 32, 4}, {"qzeros", "I32", 1, 4}, {"scales", "F32", 1, 32}};
}
std::vector<Part> fp8_parts() {
  return {{"weight", "F8_E4M3", 2, 2}, {"weight_scale", "F32", 1, 1}};
}

TEST_CASE("A quantization config is read without a whole model") {
  const OneModule model(R"("quant_method": "gptq", "bits": 4, "group_size": 32, "sym": false,
                           "dynamic": {"-:.*vis.*": {}, "+:.*mlp": {"bits": 8}})",
                        gptq_parts());
  const Config config = model.read();
  CHECK(bits_read_from_c(model.path().c_str()) == 4);
  CHECK(vlm_quantization_config_method(config.get()) == VLM_QUANTIZATION_GPTQ);
  CHECK(vlm_quantization_config_group_size(config.get()) == 32);
  CHECK(vlm_quantization_config_zeros_convention(config.get()) == VLM_ZEROS_MINUS_ONE);
  CHECK(vlm_quantization_config_lm_head_quantized(config.get()));
  CHECK_FALSE(vlm_quantization_config_sym(config.get()));
  REQUIRE(vlm_quantization_config_modules_to_not_convert_count(config.get()) == 1);

  std::array<char, 8> buffer{'?'};
  std::size_t length = 0;
  const auto get = [&](std::size_t index, char* text) {
    return vlm_quantization_config_modules_to_not_convert_get(config.get(), index, text, &length);
  };
  CHECK(get(0, nullptr) == VLM_OK);
  CHECK(length == 8);
  length = 7;
  CHECK(get(0, buffer.data()) == VLM_ERROR_LIMIT_EXCEEDED);
  CHECK(buffer[0] == '?');
  CHECK(get(0, buffer.data()) == VLM_OK);
  CHECK(std::string(buffer.data()) == ".*vis.*");
  CHECK(get(1, buffer.data()) == VLM_ERROR_INVALID_ARGUMENT);
}

TEST_CASE("Each tool's list of unquantized modules is matched in its own way") {
  const auto matched = [](const std::string& keys, const std::vector<Part>& parts) {
    const Config config = OneModule(keys, parts).read();
    std::string found;
    for (const char* module :
         {"mlp.gate", "mlp.gate.0", "mlp.gate_proj", "model.mlp.gate", "a.mlp.gate_proj"}) {
      bool matches = false;
      check(vlm_quantization_config_modules_to_not_convert_match(config.get(), module, &matches));
      found += matches ? 'y' : '-';
    }
    return found;
  };
  const std::string fp8 = R"("quant_method": "fp8", )";
  const std::string compressed = R"("config_groups": {"all": {"weights": {"type": "float"}}}, )";
  const std::string modelopt = R"("quant_method": "modelopt", "quant_algo": "FP8", )";
  CHECK(matched(fp8 + R"("modules_to_not_convert": ["mlp.gate"])", fp8_parts()) == "yy-y-");
  CHECK(matched(fp8 + R"("ignored_layers": ["a.*", "gate_proj"])", fp8_parts()) == "--y-y");
  CHECK(matched(compressed + R"("ignore": ["mlp.gate"])", fp8_parts()) == "y----");
  CHECK(matched(compressed + R"("ignore": ["re:mlp.gate"])", fp8_parts()) == "yyy--");
  CHECK(matched(modelopt + R"("exclude_modules": ["mlp.gate", "mod*"])", fp8_parts()) == "y--y-");
  CHECK(matched(R"("quant_method": "awq", "modules_to_not_convert": ["gate_"])", awq_parts()) ==
        "--y-y");
  CHECK(matched(R"("quant_method": "gptq", "bits": 4, "dynamic": {"-:mlp": {}})", gptq_parts()) ==
        "yyy--");
  CHECK_THROWS_WITH(matched(compressed + R"("ignore": ["re:("])", fp8_parts()),
                    Catch::Contains("regular expression"));
}

TEST_CASE("An unknown method is refused by name, but can still be inspected") {
  const OneModule model(R"("quant_method": "hqq")", gptq_parts());
  CHECK_THROWS_WITH(model.read(), Catch::Contains(R"("hqq" is not supported)"));

  vlm_inspection* inspection = nullptr;
  check(vlm_inspection_create(model.path().c_str(), nullptr, &inspection));
  const Owned<vlm_inspection, vlm_inspection_free> owner(inspection);
  CHECK(vlm_inspection_get_info(inspection)->quantization == nullptr);
  CHECK(vlm_inspection_get_tensor(inspection, 2)->role == VLM_ROLE_UNKNOWN);
  CHECK(vlm_inspection_get_tensor(inspection, 3) == nullptr);
  vlm_memory_estimate memory;
  CHECK(vlm_inspection_estimate(inspection, 1, VLM_CACHE_F16, &memory, sizeof memory) ==
        VLM_ERROR_UNSUPPORTED);
}

TEST_CASE("Inspection checks its arguments") {
  vlm_inspection* inspection = nullptr;
  CHECK(vlm_inspection_create(nullptr, nullptr, &inspection) == VLM_ERROR_INVALID_ARGUMENT);
  CHECK(vlm_inspection_create("/no/such/model", nullptr, &inspection) == VLM_ERROR_IO);
  CHECK(vlm_inspection_get_info(nullptr) == nullptr);
  CHECK(vlm_quantization_config_bits(nullptr) == 0);
  CHECK(vlm_measure_bandwidth(1, nullptr) == VLM_ERROR_INVALID_ARGUMENT);

  check(vlm_inspection_create(TinyModel::shared().path().c_str(), nullptr, &inspection));
  const Owned<vlm_inspection, vlm_inspection_free> owner(inspection);
  const vlm_model_info& info = *vlm_inspection_get_info(inspection);
  CHECK(info.missing_count == 0);
  CHECK(info.layer_count == TinyModel::kLayers);
  CHECK(vlm_quantization_config_method(info.quantization) == VLM_QUANTIZATION_NONE);
  vlm_memory_estimate memory;
  for (const Index context : {Index{0}, TinyModel::kContext + 1}) {
    CHECK(vlm_inspection_estimate(inspection, context, VLM_CACHE_DEFAULT, &memory, sizeof memory) ==
          VLM_ERROR_INVALID_ARGUMENT);
  }
}

}  // namespace
}  // namespace vlm
