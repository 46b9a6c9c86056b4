#pragma once

#include <array>

#include "base/integers.h"

namespace vlm::engine {

/// What a pass of generated rows costs, by their number, as measured on this model and machine.
///
/// Times drift with the context and with other programs, so it learns only from the ratio of two
/// passes in a row. Their difference is shared out among the rows that only one of them had.
class PassCosts {
 public:
  static constexpr Index kMostRows = 128;

  PassCosts();

  /// In passes of one row. `rows` is from 1 to kMostRows.
  float of(Index rows) const { return totals_[rows - 1]; }
  /// The most rows to try next. Costs far past those that were measured are only guesses.
  Index most_rows(Index least) const;
  /// A time in the same unit, or 0 before any pass has been recorded.
  float of_time(double seconds) const;

  void record(Index rows, double seconds);
  /// The next pass is not to be compared with the last, as other work or other jobs came between.
  void interrupt() { last_rows_ = 0; }

 private:
  /// What one more row adds.
  struct Step {
    float cost;
    float doubt;  ///< The variance of that, in units of one measurement's.
  };

  void correct(Index fewer, Index more, float ratio);
  void age();

  std::array<Step, kMostRows> steps_;  ///< steps_[i] leads from i rows to i + 1.
  std::array<float, kMostRows> totals_{};
  Index last_rows_ = 0;
  Index widest_ = 0;  ///< Of the passes that were compared with another.
  double unit_seconds_ = 0;
};

}  // namespace vlm::engine
