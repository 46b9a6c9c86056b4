#pragma once

#include <array>
#include <string_view>

#include "base/integers.h"
#include "engine/schema/verdict.h"

namespace vlm::engine::schema {

/// Which numbers may be written. It reckons in exact decimals, and its arguments are decimals with
/// no exponent.
class NumberRule {
 public:
  static constexpr int kMostWholeDigits = 20;
  /// The digits of a number with a fraction. With more, two numbers could round to one double, and
  /// so onto an exclusive bound.
  static constexpr int kMostDigits = 15;

  /// A canonical rule has one spelling for each value.
  NumberRule(bool is_integer, bool is_canonical);

  void require_above(std::string_view bound, bool is_exclusive);
  void require_below(std::string_view bound, bool is_exclusive);
  /// Returns false for a divisor that is not positive, or has too many digits.
  bool require_multiple(std::string_view divisor);

  /// A Whole number may still go on.
  Verdict judge(std::string_view text) const;
  bool admits(std::string_view number) const;
  /// How many values it can write, up to `enough`.
  Index count(Index enough) const;

 private:
  using Units = __int128;  ///< Of the last of kMostDigits decimal places.

  int places(int whole_digits) const;
  bool holds(Units value) const;
  Units count_between(bool is_negative, Units first, Units last, int whole_digits) const;
  Index count_signed(bool is_negative, Index enough) const;
  Verdict judge_plain(std::string_view text) const;

  bool is_integer_;
  bool is_canonical_;
  bool is_bounded_ = false;
  Units least_;
  Units most_;
  /// By a number's decimal places, the distance between the values that it may have.
  std::array<Units, kMostDigits + 1> steps_{};
};

}  // namespace vlm::engine::schema
