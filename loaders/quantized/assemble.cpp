#include "loaders/quantized/assemble.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "loaders/damage.h"
#include "loaders/quantized/module.h"
#include "loaders/text.h"

namespace vlm::loaders {
namespace {

ModuleReader reader_of(Method method) {
  switch (method) {
    case Method::Gptq: return read_gptq;
    case Method::Awq: return read_awq;
    case Method::BitsAndBytes: return read_bitsandbytes;
    case Method::CompressedTensors: return read_compressed_tensors;
    case Method::Mlx: return read_mlx;
    default: return read_scaled;
  }
}

bool is_for_activations(std::string_view name) {
  constexpr std::array<std::string_view, 14> kEndings{
      ".input_scale",  ".input_scale_ub",  ".input_zero_point", ".input_global_scale",
      "_input_scale",  "activation_scale", ".qscale_act",       ".output_scale",
      ".q_scale",      ".k_scale",         ".v_scale",          ".kv_scale",
      ".k_zero_point", ".v_zero_point"};
  return std::ranges::any_of(kEndings, [&](std::string_view end) { return name.ends_with(end); });
}

/// Whether it could only belong to a quantized module.
bool is_quantized_part(const StoredTensor& tensor) {
  return !tensor.is_float() && tensor.kind() != Dtype::Other &&
         (tensor.name.ends_with("weight") || tensor.name.ends_with("_packed") ||
          tensor.name.ends_with("_blocks") ||
          tensor.name.find(".quant_state.") != std::string::npos);
}

[[noreturn]] void fail_unexplained(const StoredTensor& tensor, const QuantizationConfig& config) {
  if (config.method == Method::None) {
    fail(ErrorCode::BadModel,
         "{} has no quantization_config, but tensor {} is quantized; download the model's own "
         "config files",
         config.source, quote(tensor.name));
  }
  fail(ErrorCode::BadModel,
       "{} names the method {}, but tensor {} lacks that method's layout or scales; use a sound "
       "copy of the model",
       config.source, name_of(config.method), quote(tensor.name));
}

/// A GGUF's quantized matrix or stack, with a factor for all of it or for each matrix.
class Factored final : public Assembly {
 public:
  Factored(Tensor weights, std::span<const std::byte> factors)
      : weights_(std::move(weights)), factors_(factors) {}

  std::string type_name() const override { return weights_.type_name(); }
  Index stored_bytes() const override { return weights_.stored_bytes() + std::ssize(factors_); }
  kernels::WeightMatrix matrix(Index index) const override {
    kernels::WeightMatrix matrix =
        weights_.shape.size() == 3 ? weights_.matrix(index) : weights_.matrix();
    const bool is_shared = factors_.size() == sizeof(float);
    matrix.row_factors = {factors_.subspan(is_shared ? 0 : index * sizeof(float), sizeof(float))};
    return matrix;
  }

 private:
  Tensor weights_;
  std::span<const std::byte> factors_;
};

void fold_scale(Tensor& weights, const Tensor& scale, const std::string& source) {
  const Index count = count_elements(scale.shape).value_or(0);
  if (scale.format != kernels::WeightFormat::F32 ||
      (count != 1 && (weights.shape.size() != 3 || count != weights.shape.front()))) {
    fail_damaged(source, "tensor {} is not an F32 for each matrix of {}", quote(scale.name),
                 quote(weights.name));
  }
  weights.assembly = std::make_shared<Factored>(weights, scale.bytes);
}

}  // namespace

Assembled assemble_modules(std::vector<StoredTensor>& stored, const QuantizationConfig& config,
                           const std::string& source) {
  Assembled result;
  Inventory inventory(stored, source);
  if (config.method != Method::None) {
    const ModuleReader read_module = reader_of(config.method);
    for (const StoredTensor& tensor : stored) {
      if (inventory.is_used(tensor)) continue;
      Parts parts(inventory, tensor);
      if (std::optional<Module> module = read_module(parts, config)) {
        result.modules.push_back(make_tensor(parts, *std::move(module)));
        if (config.method == Method::Gptq && result.modules.size() == 1) {
          result.warnings = doubts_about_zeros(parts.take("qzeros"), config);
        }
      } else if (is_for_activations(tensor.name)) {
        inventory.use(tensor);
      }
    }
  }

  for (const StoredTensor& tensor : stored) {
    if (!inventory.is_used(tensor) && is_quantized_part(tensor)) fail_unexplained(tensor, config);
  }
  if (result.modules.empty() && !config.schemes.empty()) {
    const auto other = std::ranges::find_if(stored, [](const StoredTensor& tensor) {
      return tensor.kind() == Dtype::Other && tensor.name.ends_with("weight");
    });
    if (other != stored.end()) fail_unsupported_type(source, other->name, other->dtype->name);
    fail(ErrorCode::BadModel,
         "{} names the method {}, but no tensor is quantized; if the weights were dequantized, "
         "remove that config",
         config.source, name_of(config.method));
  }
  std::erase_if(stored, [&](const StoredTensor& tensor) { return inventory.is_used(tensor); });
  return result;
}

void fold_gguf_scales(std::vector<Tensor>& tensors, const std::string& source) {
  std::vector<bool> folded(tensors.size());
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    const std::string& name = tensors[index].name;
    const bool is_scale = name.ends_with(".scale");
    if (!is_scale && !name.ends_with(".input_scale")) continue;
    const std::string owner = name.substr(0, name.rfind('.')) + ".weight";
    const auto weights = std::ranges::lower_bound(tensors, owner, {}, &Tensor::name);
    // Beside anything else it is a tensor like any other, which a family binds or refuses.
    if (weights == tensors.end() || weights->name != owner || !is_quantized(weights->format)) {
      continue;
    }
    if (is_scale) fold_scale(*weights, tensors[index], source);
    folded[index] = true;
  }
  std::erase_if(tensors, [&](const Tensor& tensor) { return folded[&tensor - tensors.data()]; });
}

}  // namespace vlm::loaders
