#include "engine/speculation/draft.h"

#include <algorithm>

namespace vlm::engine {

void Draft::open(TokenId anchor, const Terms& terms) {
  clear();
  ids_[0] = anchor;
  terms_ = terms;
  terms_.most = std::min(terms.most, kMostTokens);
}

bool Draft::add(TokenId token, float confidence) {
  if (guessed_ == terms_.most || token < 0 || token >= terms_.vocabulary) return false;
  confidence = confidence > 0 ? std::min(confidence, 1.0F) : 0;  // Damaged weights give NaN.
  const float own = calibration_.chance(confidence, terms_.shared->chance(confidence, confidence));
  const float chance = guessed_ == 0 ? own : own * chances_[guessed_ - 1];
  confidences_[guessed_] = confidence;
  chances_[guessed_] = chance;
  ids_[++guessed_] = token;
  return guessed_ < terms_.most && chance >= terms_.least_chance;
}

bool Draft::confirm(Index row, TokenId chosen) {
  if (row >= guessed_) return false;
  const bool right = ids_[row + 1] == chosen;
  calibration_.record(confidences_[row], right);
  terms_.shared->record(confidences_[row], right);
  return right && row < checked_;
}

}  // namespace vlm::engine
