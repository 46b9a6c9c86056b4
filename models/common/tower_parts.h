#pragma once

// Settings and tensors that several families' towers have in common.

#include <array>
#include <string>
#include <vector>

#include "loaders/image/resize.h"
#include "models/common/binder.h"
#include "models/layers/vit_blocks.h"

namespace vlm::models {

/// Refuses one of transformers' image processors unless it resizes with `filter`, rescales and
/// normalizes.
void require_pixel_steps(const loaders::Metadata& processor, loaders::Filter filter);

/// Refuses one whose patches or squares are not the model's.
void require_patch_sizes(const loaders::Metadata& processor, Index patch_size, Index merge_side);

struct PixelStatistics {
  std::array<float, 3> mean{}, deviation{};
};

/// image_mean and image_std after `prefix`, or else CLIP's.
PixelStatistics read_clip_statistics(const loaders::Metadata& source, const std::string& prefix);

/// A patch embedding for video, as pack_still_embedding() takes it. A GGUF has a tensor for each
/// of two frames.
std::vector<kernels::WeightMatrix> bind_frame_kernels(Binder& tensors, const std::string& tensor,
                                                      Index width, Index patch_size);

/// What follows a block's name in those of its modules.
struct VitBlockNames {
  std::string attention_norm, query, key, value, output, mlp_norm, widen, narrow;

  /// As llama.cpp or transformers has them.
  static VitBlockNames of(const Binder& tensors);
};

VitBlockWeights bind_vit_block(Binder& tensors, const std::string& prefix,
                               const VitBlockNames& names, Index width, float epsilon);

}  // namespace vlm::models
