#pragma once

#include <filesystem>
#include <string>

#include "base/integers.h"

namespace vlm::test {

struct TinyModelOptions {
  std::string generation_config = "{}";
  std::string spoiled_tensor;  ///< This one is filled with NaN.
};

/// A random SmolVLM checkpoint in a temporary folder. A token is a byte, and its greedy answers are
/// endless lower-case letters, so that their text gives their tokens back.
class TinyModel {
 public:
  static constexpr Index kVocabulary = 300;
  static constexpr Index kContext = 4096;
  static constexpr Index kLayers = 2;
  static constexpr Index kViewTokens = 64;
  static constexpr TokenId kEndToken = 256;
  static constexpr TokenId kPlaceholder = 258;

  explicit TinyModel(const TinyModelOptions& options = {});
  TinyModel(const TinyModel&) = delete;
  TinyModel& operator=(const TinyModel&) = delete;
  ~TinyModel();

  const std::filesystem::path& path() const { return path_; }

  /// Writes a file into the folder, and returns its path.
  std::string write(const std::string& name, const std::string& contents) const;

  /// The one with default options, which all tests share.
  static const TinyModel& shared();

 private:
  std::filesystem::path path_;
};

}  // namespace vlm::test
