#include "engine/inspection/quantization_config.h"

#include <algorithm>
#include <array>
#include <memory>

#include "engine/guarded.h"
#include "engine/inspection/results.h"
#include "loaders/store/location.h"

namespace vlm::engine {
namespace {

static_assert(VLM_QUANTIZATION_MLX == static_cast<int>(loaders::Method::Mlx));
static_assert(VLM_ZEROS_OFFSETS == static_cast<int>(loaders::ZerosConvention::Offsets));

bool has_quantized_head(const loaders::Checkpoint& checkpoint) {
  const bool is_gguf = checkpoint.container() == loaders::Container::Gguf;
  for (const std::string module :
       {is_gguf ? "output" : "lm_head", is_gguf ? "token_embd" : "embed_tokens"}) {
    const std::string name = module + ".weight";
    for (const loaders::Tensor& tensor : checkpoint.tensors()) {
      if (tensor.name == name || (!is_gguf && tensor.name.ends_with(name))) {
        return kernels::is_quantized(tensor.format);
      }
    }
  }
  return false;
}

const vlm_quantization_config& or_empty(const vlm_quantization_config* config) {
  static const vlm_quantization_config empty;
  return config != nullptr ? *config : empty;
}

}  // namespace
}  // namespace vlm::engine

using namespace vlm;
using namespace vlm::engine;

vlm_quantization_config::vlm_quantization_config(const loaders::Checkpoint& checkpoint)
    : keys(checkpoint.quantization()), head_is_quantized(has_quantized_head(checkpoint)) {
  if (!keys.schemes.empty()) main = keys.schemes.front();
}

vlm_status vlm_quantization_config_read(const char* model, vlm_quantization_config** config) {
  return create(config, [&] {
    const loaders::Checkpoint checkpoint(loaders::locate_model(require(model, "model")).model);
    return std::make_unique<vlm_quantization_config>(checkpoint);
  });
}

void vlm_quantization_config_free(vlm_quantization_config* config) { delete config; }

vlm_quantization_method vlm_quantization_config_method(const vlm_quantization_config* config) {
  return static_cast<vlm_quantization_method>(or_empty(config).keys.method);
}

int32_t vlm_quantization_config_bits(const vlm_quantization_config* config) {
  return or_empty(config).main.bits;
}

int64_t vlm_quantization_config_group_size(const vlm_quantization_config* config) {
  return or_empty(config).main.group_size;
}

bool vlm_quantization_config_sym(const vlm_quantization_config* config) {
  return or_empty(config).main.symmetric;
}

bool vlm_quantization_config_desc_act(const vlm_quantization_config* config) {
  return or_empty(config).keys.desc_act;
}

vlm_zeros_convention vlm_quantization_config_zeros_convention(
    const vlm_quantization_config* config) {
  return static_cast<vlm_zeros_convention>(or_empty(config).keys.zeros);
}

bool vlm_quantization_config_double_quant(const vlm_quantization_config* config) {
  return or_empty(config).keys.double_quant;
}

vlm_status vlm_quantization_config_quant_type(const vlm_quantization_config* config, char* buffer,
                                              size_t* length) {
  return guarded([&] { write_string(require(config, "config")->main.type, buffer, length); });
}

vlm_status vlm_quantization_config_quant_storage(const vlm_quantization_config* config,
                                                 char* buffer, size_t* length) {
  return guarded(
      [&] { write_string(require(config, "config")->keys.quant_storage, buffer, length); });
}

bool vlm_quantization_config_lm_head_quantized(const vlm_quantization_config* config) {
  return or_empty(config).head_is_quantized;
}

size_t vlm_quantization_config_modules_to_not_convert_count(const vlm_quantization_config* config) {
  return or_empty(config).keys.skip_list.entries.size();
}

vlm_status vlm_quantization_config_modules_to_not_convert_get(const vlm_quantization_config* config,
                                                              size_t index, char* buffer,
                                                              size_t* length) {
  return guarded([&] {
    const std::vector<std::string>& entries = require(config, "config")->keys.skip_list.entries;
    if (index >= entries.size()) {
      fail(ErrorCode::InvalidArgument, "index is {}, but the list has {} entries", index,
           entries.size());
    }
    write_string(entries[index], buffer, length);
  });
}

vlm_status vlm_quantization_config_modules_to_not_convert_match(
    const vlm_quantization_config* config, const char* module, bool* matches) {
  return guarded([&] {
    *require(matches, "matches") =
        require(config, "config")->keys.skip_list.matches(require(module, "module"));
  });
}

const char* vlm_quantization_method_name(vlm_quantization_method method) {
  return name_at(loaders::kMethodNames, method);
}

const char* vlm_zeros_convention_name(vlm_zeros_convention convention) {
  constexpr std::array<std::string_view, 5> kNames{"none", "as-stored", "minus-one",
                                                   "minus-one-in-words", "offsets"};
  return name_at(kNames, convention);
}
