#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "kernels/formats/weights.h"

namespace vlm::loaders {

/// The format of the tensor type that GGUF numbers `id`, if kernels read it.
std::optional<kernels::WeightFormat> gguf_weight_format(std::uint32_t id);

/// Such as "IQ4_XS", or the number if the type is not known.
std::string gguf_type_name(std::uint32_t id);

}  // namespace vlm::loaders
