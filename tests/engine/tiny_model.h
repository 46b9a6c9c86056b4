#pragma once

#include <string>

#include "base/integers.h"
#include "tests/support/temporary_folder.h"

namespace vlm::test {

struct TinyModelOptions {
  std::string generation_config = "{}";
  std::string spoiled_tensor;  ///< This one is filled with NaN.
};

/// A random SmolVLM checkpoint in a temporary folder. A token is a byte, and its greedy answers are
/// endless lower-case letters, so that their text gives their tokens back.
class TinyModel : public TemporaryFolder {
 public:
  static constexpr Index kVocabulary = 300;
  static constexpr Index kContext = 4096;
  static constexpr Index kLayers = 2;
  static constexpr Index kViewTokens = 64;
  static constexpr TokenId kEndToken = 256;
  static constexpr TokenId kPlaceholder = 258;

  explicit TinyModel(const TinyModelOptions& options = {});

  /// The one with default options, which all tests share.
  static const TinyModel& shared();
};

}  // namespace vlm::test
