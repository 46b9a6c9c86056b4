#pragma once

#include <algorithm>
#include <array>

namespace vlm::engine {

/// How often recent drafts were right, by their drafter's confidence in them, from 0 to 1.
class Calibration {
 public:
  /// The chance that a draft is right. `guess` stands in for the trials that have not been made.
  float chance(float confidence, float guess) const {
    constexpr float kGuessTrials = 3;
    const Band& band = bands_[band_of(confidence)];
    return (band.hits + kGuessTrials * guess) / (band.trials + kGuessTrials);
  }

  void record(float confidence, bool right) {
    constexpr float kMemory = 0.97F;
    Band& band = bands_[band_of(confidence)];
    band.hits = band.hits * kMemory + (right ? 1.0F : 0.0F);
    band.trials = band.trials * kMemory + 1;
  }

 private:
  static constexpr int kBands = 16;

  struct Band {
    float hits = 0;
    float trials = 0;
  };

  static int band_of(float confidence) {
    return std::min(static_cast<int>(confidence * kBands), kBands - 1);
  }

  std::array<Band, kBands> bands_{};
};

}  // namespace vlm::engine
