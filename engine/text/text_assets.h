#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/text/tokenizer.h"

namespace vlm::loaders {
class Checkpoint;
}

namespace vlm::text {

/// What a model's files say about text.
struct TextAssets {
  Tokenizer tokenizer;
  std::string chat_template;  ///< Empty if there is none.
  /// Spellings, by the names under which templates know them, such as "bos_token".
  std::map<std::string, std::string> named_tokens;
  std::vector<TokenId> end_tokens;
};

TextAssets read_gguf_assets(const loaders::Checkpoint& checkpoint);
TextAssets read_folder_assets(const loaders::Checkpoint& checkpoint);

}  // namespace vlm::text
