#pragma once

#include <string>

#include "models/family.h"

namespace vlm::models {

/// What the names of a numbered layer's tensors start with, such as "blk.3.".
std::string layer_prefix(const Binder& tensors, const DecoderLayout& layout, Index layer);

/// Whether a norm multiplies by w or by 1 + w.
enum class Gain { Whole, Centred };

/// A decoder without its layers: the embeddings, the final norm and the head.
DecoderWeights bind_decoder_ends(const Binder& tensors, const DecoderLayout& layout, Index width,
                                 float epsilon, Gain gain = Gain::Whole);

}  // namespace vlm::models
