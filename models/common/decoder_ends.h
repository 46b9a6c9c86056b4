#pragma once

#include <string>

#include "models/family.h"

namespace vlm::models {

/// What the names of a numbered layer's tensors start with, such as "blk.3.".
std::string layer_prefix(const Binder& tensors, const DecoderLayout& layout, Index layer);

/// A decoder without its layers: the embeddings, the final norm and the head.
DecoderWeights bind_decoder_ends(const Binder& tensors, const DecoderLayout& layout, Index width,
                                 float epsilon);

}  // namespace vlm::models
