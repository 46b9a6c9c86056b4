#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "models/common/binder.h"

namespace vlm::models::latent {

/// What a tensor or a module may be called after its layer's prefix. In safetensors the makers'
/// name comes first, and transformers' name in memory next. In GGUF, llama.cpp's comes first.
struct Spellings {
  std::initializer_list<std::string_view> safetensors, gguf;
};

/// The tensors of one numbered layer.
struct LayerTensors {
  Binder all;
  std::string prefix;

  /// The whole name that the checkpoint has, or else the usual one.
  std::string name(const Spellings& spellings) const {
    const auto& names = all.is_gguf() ? spellings.gguf : spellings.safetensors;
    for (const std::string_view name : names) {
      std::string whole = prefix + std::string(name);
      if (exists(whole)) return whole;
    }
    return prefix + std::string(*names.begin());
  }

  bool has(const Spellings& spellings) const { return exists(name(spellings)); }

  LinearWeights linear(TensorRole role, const Spellings& module, Index outputs,
                       Index inputs) const {
    return all.as(role).linear(name(module), outputs, inputs, Bias::None);
  }
  RmsNormWeights norm(TensorRole role, const Spellings& module, Index size, float epsilon) const {
    return all.as(role).rms_norm(name(module), size, epsilon);
  }
  kernels::WeightMatrix matrix(TensorRole role, const Spellings& tensor, Index rows,
                               Index cols) const {
    return all.as(role).matrix(name(tensor), {rows, cols});
  }
  std::vector<float> values(TensorRole role, const Spellings& tensor,
                            const std::vector<Index>& shape) const {
    return all.as(role).values(name(tensor), shape);
  }

 private:
  bool exists(const std::string& whole) const {
    return all.has(whole) || all.has(whole + ".weight");
  }
};

}  // namespace vlm::models::latent
