#include "engine/schema/matcher.h"

#include <algorithm>

namespace vlm::engine::schema {
namespace {

/// Nested alternatives that begin alike can multiply without bound. Any reading can be finished,
/// so to drop some narrows the choice and never breaks the answer.
constexpr std::size_t kMostReadings = 1024;

constexpr std::size_t kUsualReadings = 256;

}  // namespace

Matcher::Matcher(const Grammar& grammar) : reader_(grammar) {
  for (auto* frames : {&readings_, &stepped_, &attempted_}) frames->reserve(kUsualReadings);
  levels_.reserve(kUsualReadings);
  attempts_.reserve(kUsualReadings);
  readings_.emplace_back();
  open_level(0);
}

bool Matcher::push(char byte) {
  const std::size_t first = readings_.size();
  reader_.append(byte);
  stepped_.clear();
  for (std::size_t i = levels_.back().first; i < first && stepped_.size() < kMostReadings; ++i) {
    reader_.step(readings_[i], stepped_);
  }
  for (const Frame& reading : stepped_) {
    if (!reader_.may_repeat(reading) || can_avoid_repeating(reading)) readings_.push_back(reading);
  }
  return open_level(first);
}

void Matcher::keep_trials(Index count) {
  if (count == trials()) return;
  readings_.resize(levels_[count + 1].first);
  levels_.resize(count + 1);
  reader_.rewind(levels_.back().mark);
}

void Matcher::commit() {
  readings_.erase(readings_.begin(), readings_.begin() + static_cast<Index>(levels_.back().first));
  levels_.clear();
  open_level(0);
}

bool Matcher::is_whole() const {
  return std::ranges::any_of(readings(),
                             [&](const Frame& frame) { return reader_.is_whole(frame); });
}

bool Matcher::push_outside_text() {
  const std::size_t first = readings_.size();
  for (std::size_t i = levels_.back().first; i < first; ++i) {
    if (readings_[i].phase != Phase::InText) readings_.push_back(readings_[i]);
  }
  return open_level(first);
}

bool Matcher::may_repeat_after(std::string_view characters) {
  for (const char byte : characters) reader_.append(byte);
  const bool may_repeat = std::ranges::any_of(readings(), [&](const Frame& reading) {
    return reading.phase == Phase::InText && reader_.may_repeat(reading);
  });
  reader_.rewind(levels_.back().mark);
  return may_repeat;
}

/// The readings from `first` on become a level, if there are any.
bool Matcher::open_level(std::size_t first) {
  const bool has_readings = first < readings_.size();
  if (has_readings) {
    levels_.push_back({first, reader_.mark()});
  } else {
    reader_.rewind(levels_.back().mark);
  }
  return has_readings;
}

/// Searches for bytes that make the item or key under way differ from all earlier ones. The search
/// runs only along those, since any step off them ends it.
bool Matcher::can_avoid_repeating(const Frame& reading) {
  const Reader::Mark start = reader_.mark();
  attempts_.assign(1, {reading, start.text, reader_.last_byte()});
  bool can_avoid = false;
  while (!attempts_.empty() && !can_avoid) {
    const Attempt attempt = attempts_.back();
    attempts_.pop_back();
    reader_.cut_text(attempt.size - 1);
    reader_.append(attempt.last_byte);
    // White space would only lead back here.
    const int first = ' ' + (attempt.reading.phase == Phase::AfterComma ? 1 : 0);
    for (int byte = first; byte <= UINT8_MAX && !can_avoid; ++byte) {
      reader_.cut_text(attempt.size);
      reader_.append(static_cast<char>(byte));
      attempted_.clear();
      reader_.step(attempt.reading, attempted_);
      for (const Frame& next : attempted_) {
        can_avoid = can_avoid || !reader_.may_repeat(next);
        attempts_.push_back({next, attempt.size + 1, static_cast<char>(byte)});
      }
    }
  }
  reader_.rewind(start);
  return can_avoid;
}

}  // namespace vlm::engine::schema
