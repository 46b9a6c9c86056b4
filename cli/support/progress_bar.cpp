#include "cli/support/progress_bar.h"

#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "cli/support/console.h"

namespace vlm::cli {
namespace {

constexpr int kBarColumns = 20;
constexpr double kSecondsBetweenDraws = 0.1;
constexpr double kSecondsToSettle = 3;

std::string format_duration(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::ceil(seconds));
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

}  // namespace

ProgressBar::ProgressBar(std::string label, Unit unit, std::uint64_t done, std::uint64_t total)
    : label_(std::move(label)), unit_(unit), initial_(done), total_(total) {
  update(done);
}

ProgressBar::~ProgressBar() { console::clear_status(); }

void ProgressBar::update(std::uint64_t done) {
  // Bytes come in floods, but an item may be the last news for minutes.
  if (unit_ == Unit::Bytes && seconds_since(drawn_) < kSecondsBetweenDraws) return;
  drawn_ = Clock::now();

  constexpr std::uint64_t kMegabyte = 1'000'000;
  const std::string bar(total_ == 0 ? kBarColumns : kBarColumns * done / total_, '#');
  std::string line = fmt::format("[{:-<{}}] ", bar, kBarColumns);
  line += unit_ == Unit::Bytes ? fmt::format("{}/{} MB", done / kMegabyte, total_ / kMegabyte)
                               : fmt::format("{}/{}", done, total_);
  // A download's first moments are all latency.
  if (done > initial_ && (unit_ == Unit::Items || seconds_since(start_) > kSecondsToSettle)) {
    const double rate = static_cast<double>(done - initial_) / seconds_since(start_);
    line += fmt::format(", {} left", format_duration(static_cast<double>(total_ - done) / rate));
  }
  console::show_status(fmt::format("{}  {}", line, label_));
}

}  // namespace vlm::cli
