#pragma once

#include <string>

#include "base/integers.h"
#include "tests/support/temporary_folder.h"

namespace vlm::test {

/// What a chat template writes for the parts of a message `m`.
inline const std::string kPartsTemplate =
    "{% for part in m.content %}{{ part.text if part.type == 'text' else '<image>' }}{% endfor %}";

inline const std::string kPlainTemplate =
    "{% for m in messages %}<start>{{ m.role }}:" + kPartsTemplate +
    "<end_of_utterance>\n{% endfor %}<start>assistant:";

/// In Qwen3.5's manner: a switch, and earlier answers without their tags or reasoning.
inline const std::string kSwitchTemplate =
    kPlainTemplate + "{{ '<think>\n' if enable_thinking else '<think>\n\n</think>\n\n' }}";

/// In GLM's manner: levels of effort but no switch, earlier reasoning kept, and the user's marker
/// as the only end of an answer.
inline const std::string kEffortTemplate =
    "Effort: {{ (reasoning_effort if reasoning_effort in ['low', 'high'] else 'max')"
    " | capitalize }}"
    "{% for m in messages %}{% if m.role == 'user' %}<end_of_utterance>{% else %}"
    "<start><think>{{ m.reasoning_content }}</think>{% endif %}" +
    kPartsTemplate + "{% endfor %}<start><think>";

struct TinyModelOptions {
  std::string generation_config = "{}";
  std::string spoiled_tensor;  ///< This one is filled with NaN.
  std::string chat_template = kPlainTemplate;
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
  static constexpr TokenId kThinkOpen = 265;
  static constexpr TokenId kThinkClose = 266;
  static constexpr TokenId kCallOpen = 267;
  static constexpr TokenId kCallClose = 268;

  explicit TinyModel(const TinyModelOptions& options = {});

  /// The one with default options, which all tests share.
  static const TinyModel& shared();
};

}  // namespace vlm::test
