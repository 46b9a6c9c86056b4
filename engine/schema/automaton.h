#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/schema/limits.h"
#include "engine/schema/pattern.h"

namespace vlm::engine::schema {

/// A deterministic automaton over characters. It never accepts a surrogate.
class Automaton {
 public:
  using State = std::int16_t;
  static constexpr State kDead = 0;
  static constexpr State kStart = 1;
  static constexpr std::int32_t kNever = INT32_MAX;

  /// Accepts the strings in which each of the patterns matches somewhere.
  Automaton(std::span<const Pattern> patterns, Effort& effort);

  /// The one that accepts everything.
  static const std::shared_ptr<const Automaton>& any();

  /// Characters fall into bands, in order, and those of one band act alike.
  Index bands() const { return std::ssize(band_starts_) - 1; }
  Index band_of(char32_t code) const { return code < 128 ? ascii_bands_[code] : search_band(code); }
  Index band_size(Index band) const { return band_starts_[band + 1] - band_starts_[band]; }

  State next(State state, Index band) const { return next_[state * bands() + band]; }
  /// The fewest further characters that it takes to be accepted, or kNever.
  std::int32_t distance(State state) const { return distances_[state]; }

 private:
  Index search_band(char32_t code) const;
  void measure_distances();

  std::vector<char32_t> band_starts_;  ///< And the end of the last.
  std::array<std::uint8_t, 128> ascii_bands_{};
  std::vector<State> next_;
  std::vector<std::int32_t> distances_;
};

}  // namespace vlm::engine::schema
