#include "bench/tune.h"

#include <fmt/core.h>

#include <cmath>

#include "bench/stopwatch.h"
#include "loaders/tuning_profile.h"

namespace vlm::bench {
namespace {

constexpr int kRounds = 5;
/// A value must beat the built-in one by more than noise would.
constexpr double kLeastGain = 0.01;

/// The built-in value, then its doublings and halvings.
std::vector<Index> candidates(const kernels::Knob& knob) {
  const Index usual = kernels::Tuning{}.*knob.value;
  std::vector<Index> values{usual};
  for (const Index value : {usual / 4, usual / 2, usual * 2, usual * 4}) {
    if (value >= knob.least && value <= knob.most) values.push_back(value);
  }
  return values;
}

/// For each value, the geometric mean of the workloads' times over their times at the first.
std::vector<double> relative_times(kernels::Compute& compute, std::span<const Prepared> works,
                                   const kernels::Knob& knob, std::span<const Index> values) {
  std::vector<double> relative(values.size(), 1);
  for (const Prepared& work : works) {
    std::vector<double> best(values.size(), std::numeric_limits<double>::infinity());
    // Values take turns, so that a slow spell of the machine hits them all.
    for (std::size_t turn = 0; turn < kRounds * values.size(); ++turn) {
      compute.tuning().*knob.value = values[turn % values.size()];
      best[turn % values.size()] = std::min(best[turn % values.size()], best_seconds(2, work.run));
    }
    for (std::size_t i = 0; i < values.size(); ++i) {
      relative[i] *= std::pow(best[i] / best[0], 1.0 / static_cast<double>(works.size()));
    }
  }
  return relative;
}

}  // namespace

void tune(std::span<const Workload> workloads, int threads) {
  kernels::Compute compute(threads, kernels::Precision::Fast);
  compute.run([&] {
    std::vector<Prepared> works;
    for (const Workload& workload : workloads) works.push_back(workload.prepare(compute));
    for (const kernels::Knob& knob : kernels::kKnobs) {
      const std::vector<Index> values = candidates(knob);
      const std::vector<double> times = relative_times(compute, works, knob, values);
      const auto fastest = std::ranges::min_element(times);
      const Index winner = values[*fastest < 1 - kLeastGain ? fastest - times.begin() : 0];
      compute.tuning().*knob.value = winner;
      fmt::print("{} = {}\n", knob.name, winner);
      for (std::size_t i = 0; i < values.size(); ++i)
        fmt::print("{:10}{:+7.1f}%\n", values[i], 100 * (times[i] - 1));
    }
  });
  loaders::save_tuning(compute.isa(), compute.tuning());
  fmt::print("Saved {}\n", loaders::tuning_profile_path(compute.isa()).string());
}

}  // namespace vlm::bench
