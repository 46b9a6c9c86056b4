#include "engine/schema/number_rule.h"

#include <algorithm>
#include <utility>

namespace vlm::engine::schema {
namespace {

using Units = __int128;

constexpr int kPlaces = NumberRule::kMostDigits;
constexpr int kWholeDigits = NumberRule::kMostWholeDigits;

constexpr auto kPowers = [] {
  std::array<Units, kPlaces + kWholeDigits + 1> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = 10 * powers[i - 1];
  return powers;
}();
constexpr Units kOne = kPowers[kPlaces];
/// Larger than any number that is written.
constexpr Units kBeyond = kPowers.back();

bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
bool is_digits(std::string_view text) { return std::ranges::all_of(text, is_digit); }

struct Decimal {
  explicit Decimal(std::string_view text) : is_negative(text.starts_with('-')) {
    if (is_negative) text.remove_prefix(1);
    const std::size_t point = text.find('.');
    has_point = point != std::string_view::npos;
    whole = text.substr(0, point);
    if (has_point) fraction = text.substr(point + 1);
  }

  /// Rounded toward zero.
  Units magnitude() const {
    if (std::ssize(whole) > kWholeDigits) return kBeyond;
    Units value = 0;
    const std::string_view kept = fraction.substr(0, kPlaces);
    for (const char digit : whole) value = 10 * value + (digit - '0');
    for (const char digit : kept) value = 10 * value + (digit - '0');
    return value * kPowers[kPlaces - kept.size()];
  }
  bool is_exact() const { return fraction.find_first_not_of('0', kPlaces) == fraction.npos; }
  Units floor() const { return is_negative ? -magnitude() - (is_exact() ? 0 : 1) : magnitude(); }
  Units ceiling() const { return floor() + (is_exact() ? 0 : 1); }

  bool is_negative;
  bool has_point = false;
  std::string_view whole;
  std::string_view fraction;
};

Units least_common_multiple(Units a, Units b) {
  Units divisor = a;
  for (Units rest = b; rest != 0;) divisor = std::exchange(rest, divisor % rest);
  return a / divisor > kBeyond / b ? kBeyond : a / divisor * b;
}

}  // namespace

NumberRule::NumberRule(bool is_integer, bool is_canonical)
    : is_integer_(is_integer), is_canonical_(is_canonical), least_(-kBeyond), most_(kBeyond) {
  for (int i = 0; i <= kPlaces; ++i) steps_[i] = kPowers[kPlaces - i];
}

void NumberRule::require_above(std::string_view bound, bool is_exclusive) {
  is_bounded_ = true;
  least_ = std::max(least_, is_exclusive ? Decimal(bound).floor() + 1 : Decimal(bound).ceiling());
}

void NumberRule::require_below(std::string_view bound, bool is_exclusive) {
  is_bounded_ = true;
  most_ = std::min(most_, is_exclusive ? Decimal(bound).ceiling() - 1 : Decimal(bound).floor());
}

bool NumberRule::require_multiple(std::string_view divisor) {
  const Decimal decimal(divisor);
  if (!decimal.is_exact() || decimal.floor() <= 0) return false;
  is_bounded_ = true;
  for (Units& step : steps_) step = least_common_multiple(step, decimal.floor());
  return true;
}

Verdict NumberRule::judge(std::string_view text) const {
  const auto is_mark = [](char byte) { return byte == 'e' || byte == 'E'; };
  const std::size_t mark = std::ranges::find_if(text, is_mark) - text.begin();
  if (mark == text.size()) return judge_plain(text);

  if (is_integer_ || is_canonical_ || is_bounded_) return Verdict::Invalid;
  std::string_view exponent = text.substr(mark + 1);
  if (exponent.starts_with('+') || exponent.starts_with('-')) exponent.remove_prefix(1);
  const bool is_sound = exponent.size() <= 2 && is_digits(exponent) &&
                        judge_plain(text.substr(0, mark)) == Verdict::Whole;
  return is_sound && !exponent.empty() ? Verdict::Whole : partial_if(is_sound);
}

bool NumberRule::admits(std::string_view number) const {
  const Decimal decimal(number);
  if (is_integer_ && decimal.has_point) return false;
  if (!is_bounded_) return true;
  return decimal.magnitude() < kBeyond && holds(decimal.floor()) && holds(decimal.ceiling());
}

Index NumberRule::count(Index enough) const {
  return std::min(enough, count_signed(false, enough) + count_signed(true, enough));
}

int NumberRule::places(int whole_digits) const {
  return is_integer_ ? 0 : std::max(0, kMostDigits - whole_digits);
}

bool NumberRule::holds(Units value) const {
  return value >= least_ && value <= most_ && value % steps_.back() == 0;
}

/// How many values have a magnitude from `first` to `last`. Zero has no sign.
NumberRule::Units NumberRule::count_between(bool is_negative, Units first, Units last,
                                            int whole_digits) const {
  first = is_negative ? std::max({first, -most_, Units{1}}) : std::max(first, least_);
  last = std::min(last, is_negative ? -least_ : most_);
  if (first > last) return 0;
  const Units step = steps_[places(whole_digits)];
  return last / step - (first + step - 1) / step + 1;
}

Index NumberRule::count_signed(bool is_negative, Index enough) const {
  Units total = count_between(is_negative, 0, kOne - 1, 0);
  for (int digits = 1; digits <= kWholeDigits && total < enough; ++digits) {
    const Units first = kPowers[kPlaces + digits - 1];
    total += count_between(is_negative, first, 10 * first - 1, digits);
  }
  return static_cast<Index>(std::min<Units>(total, enough));
}

Verdict NumberRule::judge_plain(std::string_view text) const {
  if (text == "-") return partial_if(count_signed(true, 1) > 0);
  const Decimal number(text);
  const auto& [is_negative, has_point, whole, fraction] = number;
  const int digits = whole == "0" ? 0 : static_cast<int>(whole.size());
  const bool is_well_formed = !whole.empty() && is_digits(whole) && is_digits(fraction) &&
                              (digits == 0 || whole[0] != '0') && digits <= kWholeDigits;
  if (!is_well_formed) return Verdict::Invalid;
  if (has_point && std::max<Index>(1, std::ssize(fraction)) > places(digits)) {
    return Verdict::Invalid;
  }

  const Units value = number.magnitude();
  const bool must_grow = is_canonical_ && has_point && (fraction.empty() || fraction.back() == '0');
  const bool is_spelled = text.back() != '.' && !must_grow && !(is_negative && value == 0);
  if (is_spelled && holds(is_negative ? -value : value)) return Verdict::Whole;

  if (has_point || digits == 0) {
    const Units last = value + kPowers[kPlaces - fraction.size()] - 1;
    return partial_if(count_between(is_negative, value + (must_grow ? 1 : 0), last, digits) > 0);
  }
  for (int more = 0; digits + more <= kWholeDigits; ++more) {
    const Units last = (value + kOne) * kPowers[more] - 1;
    if (count_between(is_negative, value * kPowers[more], last, digits + more) > 0) {
      return Verdict::Partial;
    }
  }
  return Verdict::Invalid;
}

}  // namespace vlm::engine::schema
