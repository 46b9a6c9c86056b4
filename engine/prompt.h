#pragma once

#include <vector>

#include "engine/image_source.h"
#include "engine/text/text_codec.h"
#include "models/model.h"
#include "vlm/vlm.h"

namespace vlm::engine {

struct PromptImage {
  ImageSource source;
  models::ImagePlan plan;
  std::vector<Index> rows;  ///< Where its placeholders are.
};

struct Prompt {
  std::vector<TokenId> ids;
  std::vector<PromptImage> images;
  models::ImageOptions image_options;
};

/// Plans a request's images, applies the chat template and tokenizes. It decodes no pixels.
Prompt make_prompt(const vlm_request& request, const models::Model& model,
                   const text::TextCodec& codec);

}  // namespace vlm::engine
