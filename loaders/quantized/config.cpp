#include "loaders/quantized/config.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "loaders/folder.h"
#include "loaders/json.h"
#include "loaders/quantized/config_readers.h"
#include "loaders/text.h"

namespace vlm::loaders {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kGptqFile = "quantize_config.json";
constexpr std::int64_t kLargestGroup = std::int64_t{1} << 30;

/// A config, and the method that it stands for if it names none.
struct Home {
  Metadata keys;
  std::string_view method;
};

Metadata read_if_present(const fs::path& file) {
  return is_present(file) ? read_json(file) : Metadata();
}

std::string_view infer_method(const Metadata& keys) {
  if (keys.contains("load_in_4bit") || keys.contains("load_in_8bit")) return "bitsandbytes";
  if (keys.contains("quant_algo") || keys.contains("producer")) return "modelopt";
  if (keys.contains("config_groups")) return "compressed-tensors";
  if (keys.contains("w_bit") || keys.contains("zero_point")) return "awq";
  return keys.contains("desc_act") ? "gptq" : "";
}

std::optional<Home> find_home(const fs::path& folder, const Metadata& config) {
  for (const Metadata& keys : {config, config.find<Metadata>("text_config").value_or(Metadata())}) {
    // First, since MLX's converters may leave the config of the model that they started from.
    if (keys.holds<Metadata>("quantization") &&
        keys.get<Metadata>("quantization").contains("bits")) {
      return Home{keys.get<Metadata>("quantization"), "mlx"};
    }
    if (auto found = find_any<Metadata>(keys, {"quantization_config", "compression_config"})) {
      if (!found->keys().empty()) return Home{*found};
    }
  }
  if (is_present(folder / kGptqFile)) return Home{read_json(folder / kGptqFile), "gptq"};
  for (const std::string_view file : {"quant_config.json", "hf_quant_config.json"}) {
    if (is_present(folder / file)) return Home{read_json(folder / file)};
  }
  return std::nullopt;
}

QuantizationConfig read_method(const Home& home, const fs::path& folder) {
  const Metadata& keys = home.keys;
  const std::string_view named =
      keys.find<std::string_view>("quant_method")
          .value_or(home.method.empty() ? infer_method(keys) : home.method);
  if (named.empty()) {
    fail(ErrorCode::BadModel, "{}: \"quant_method\" is missing; use a sound copy of the model",
         keys.source());
  }
  const std::string method =
      require_one_of(keys, "quantization method", named,
                     {"auto-round", "intel/auto-round", "awq", "bitsandbytes", "compressed-tensors",
                      "fbgemm_fp8", "fp8", "gptq", "mlx", "modelopt", "mxfp4", "mxfp8"});
  if (method == "gptq") return read_gptq_config(keys, read_if_present(folder / kGptqFile));
  if (method.ends_with("auto-round")) return read_auto_round_config(keys);
  if (method == "awq") return read_awq_config(keys);
  if (method == "bitsandbytes") return read_bitsandbytes_config(keys);
  if (method == "compressed-tensors") return read_compressed_tensors_config(keys);
  if (method == "mlx") return read_mlx_config(keys);
  if (method == "modelopt") return read_modelopt_config(keys);
  if (method == "mxfp4") return read_mxfp4_config(keys);
  return read_fp8_config(keys, method == "mxfp8" ? Method::Mxfp8 : Method::Fp8);
}

}  // namespace

QuantizationConfig read_quantization_config(const fs::path& folder, const Metadata& config) {
  const std::optional<Home> home = find_home(folder, config);
  if (!home) return {.source = config.source()};
  QuantizationConfig result = read_method(*home, folder);
  result.source = home->keys.source();
  return result;
}

std::string require_one_of(const Metadata& keys, std::string_view what, std::string_view value,
                           Names known) {
  std::string name = lower_case(value);
  if (std::ranges::count(known, name) > 0) return name;
  fail(ErrorCode::Unsupported, "{}: the {} {} is not supported; use a model made with one of {}",
       keys.source(), what, quote(value), comma_list(known, std::identity()));
}

int require_bits(const Metadata& keys, std::int64_t bits, std::initializer_list<int> known) {
  if (std::ranges::count(known, bits) > 0) return static_cast<int>(bits);
  fail(ErrorCode::Unsupported,
       "{}: codes of {} bits are not supported in this method; use a model with codes of {} bits",
       keys.source(), bits, comma_list(known, std::identity()));
}

Index require_group_size(const Metadata& keys, std::int64_t size) {
  if (size == kWholeRow || (size > 0 && size <= kLargestGroup)) return size;
  fail(ErrorCode::BadModel, "{}: a group cannot have {} weights; use a sound copy of the model",
       keys.source(), size);
}

Scheme with_blocks(Scheme scheme, const Metadata& keys, std::string_view key) {
  const auto block = keys.find<Metadata::Integers>(key);
  if (!block) return scheme;
  if (block->size() != 2 || block->front() < 1) {
    fail(ErrorCode::BadModel, "{}: {} should be a block's rows and columns", keys.source(),
         quote(key));
  }
  scheme.block_rows = require_group_size(keys, block->front());
  scheme.group_size = require_group_size(keys, block->back());
  return scheme;
}

Scheme float_scheme(std::string_view type) {
  const Index group_size = type == "fp8" ? kWholeRow : type == "nvfp4" ? 16 : 32;
  return {std::string(type), type.ends_with('8') ? 8 : 4, group_size};
}

void add_scheme(QuantizationConfig& config, Scheme scheme) {
  // Every module is tried against each scheme.
  constexpr std::size_t kMostSchemes = 256;
  if (std::ranges::count(config.schemes, scheme) > 0) return;
  if (config.schemes.size() == kMostSchemes) {
    fail(ErrorCode::LimitExceeded, "the model is quantized in more than {} different ways",
         kMostSchemes);
  }
  config.schemes.push_back(std::move(scheme));
}

SkipList read_skip_list(const Metadata& keys, Names names, Matching matching) {
  SkipList list{matching};
  for (const std::string_view name : names) {
    for (const std::string_view entry :
         keys.find<Metadata::Strings>(name).value_or(Metadata::Strings())) {
      list.entries.emplace_back(entry);
    }
  }
  return list;
}

}  // namespace vlm::loaders
