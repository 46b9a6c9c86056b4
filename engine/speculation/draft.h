#pragma once

#include <array>
#include <span>

#include "engine/speculation/calibration.h"
#include "models/drafter.h"

namespace vlm::engine {

/// One answer's guesses in one round. The decoder checks the first few, after the anchor: the
/// newest token, which it has not yet seen.
class Draft final : public models::DraftSink {
 public:
  static constexpr Index kMostTokens = 32;

  struct Terms {
    Index most = 0;
    float least_chance = 0;  ///< It wants none after a guess that is less likely to be kept.
    Index vocabulary = 0;
    Calibration* shared = nullptr;  ///< Of all answers. It serves until this one has its own.
  };

  /// Starts a round, in which a drafter may add guesses.
  void open(TokenId anchor, const Terms& terms);
  bool add(TokenId token, float confidence) override;
  void clear() { guessed_ = checked_ = 0; }

  /// The chance that the first unchecked guess would be kept, or 0 if there is none.
  float next_chance() const { return checked_ < guessed_ ? chances_[checked_] : 0; }
  bool has_unchecked() const { return checked_ < guessed_; }
  void check_next() { ++checked_; }
  void uncheck_last() { --checked_; }
  Index checked() const { return checked_; }
  /// The anchor and the checked guesses.
  std::span<const TokenId> rows() const { return std::span(ids_).first(1 + checked_); }

  /// Is told the token chosen from each row in turn, and returns whether the next row holds that.
  /// It also learns from the first unchecked guess, so acceptance is measured even with no checks.
  bool confirm(Index row, TokenId chosen);

 private:
  Terms terms_;
  Calibration calibration_;
  std::array<TokenId, 1 + kMostTokens> ids_{};
  std::array<float, kMostTokens> confidences_{};
  std::array<float, kMostTokens> chances_{};  ///< That a guess and all before it are right.
  Index guessed_ = 0;
  Index checked_ = 0;
};

}  // namespace vlm::engine
