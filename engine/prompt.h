#pragma once

#include <vector>

#include "engine/image_source.h"
#include "engine/text/text_codec.h"
#include "engine/text/tools/call_form.h"
#include "models/model.h"
#include "vlm/vlm.h"

namespace vlm::engine {

struct PromptImage {
  ImageSource source;
  models::ImagePlan plan;
  std::vector<Index> rows;  ///< Where its placeholders are.

  /// The first row that depends on it.
  Index first_row() const {
    return rows.front() - (plan.positions ? plan.positions->leading_tokens : 0);
  }
};

struct Prompt {
  std::vector<TokenId> ids;
  std::vector<PromptImage> images;
  models::ImageOptions image_options;
  std::vector<TokenId> answer_header;  ///< What comes before each answer. A raw prompt has none.
  bool ends_in_text = false;           ///< The answer goes on from its last word.

  text::Toolbox tools;
  const text::CallForm* call_form = nullptr;  ///< Set if there are tools.
  std::size_t earlier_calls = 0;
};

/// Plans a request's images, applies the chat template and tokenizes. It decodes no pixels.
Prompt make_prompt(const vlm_request& request, const models::Model& model,
                   const text::TextCodec& codec);

}  // namespace vlm::engine
