#pragma once

#include <cstdint>
#include <string>

#include "cli/support/clock.h"

namespace vlm::cli {

/// A bar with the time left, on the status line for as long as it lives.
class ProgressBar {
 public:
  enum class Unit { Items, Bytes };

  /// `done` is the work of earlier runs, which says nothing about the rate.
  ProgressBar(std::string label, Unit unit, std::uint64_t done, std::uint64_t total);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void update(std::uint64_t done);

 private:
  std::string label_;
  Unit unit_;
  std::uint64_t initial_;
  std::uint64_t total_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_;
};

}  // namespace vlm::cli
