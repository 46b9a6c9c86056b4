#include "bench/workload.h"

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "bench/limits.h"
#include "bench/stopwatch.h"
#include "loaders/tuning_profile.h"

namespace vlm::bench {
namespace {

/// The least time that some work could take, by its arithmetic or by the bytes that it streams.
double least_seconds(kernels::Compute& compute, const kernels::Tally& work, const Limits& limits) {
  const double arithmetic =
      std::transform_reduce(work.operations.begin(), work.operations.end(),
                            limits.operations_per_second.begin(), 0.0, std::plus(), std::divides());
  if (work.streamed_bytes == 0) return arithmetic;
  return std::max(arithmetic, work.streamed_bytes / bandwidth_probe(compute).measure(compute));
}

/// Runs the benchmark's loop. Rates are of its best run, since noise only ever adds time; the time
/// that Google Benchmark prints beside them is the mean. Bandwidth drifts on a shared machine, so
/// each stretch of runs is held against a measurement of its own.
void time_runs(benchmark::State& state, kernels::Compute& compute, const Prepared& prepared,
               const Limits& limits) {
  constexpr double kStretchSeconds = 0.03;
  double seconds = std::numeric_limits<double>::infinity();
  double stretch_seconds = 0;
  double stretch_runs = 0;
  std::vector<double> shares;
  const auto end_stretch = [&] {
    shares.push_back(least_seconds(compute, compute.tally(), limits) *
                     std::exchange(stretch_runs, 0) / std::exchange(stretch_seconds, 0));
  };
  while (state.KeepRunning()) {
    compute.tally() = {};
    const double taken = best_seconds(1, prepared.run);
    seconds = std::min(seconds, taken);
    ++stretch_runs;
    if ((stretch_seconds += taken) < kStretchSeconds) continue;
    state.PauseTiming();
    end_stretch();
    state.ResumeTiming();
  }
  if (shares.empty()) end_stretch();
  std::ranges::sort(shares);
  const double share = shares[shares.size() / 2];
  const kernels::Tally& tally = compute.tally();
  const double operations = std::reduce(tally.operations.begin(), tally.operations.end());
  state.counters["best_ms"] = seconds * 1e3;
  if (operations > 0) state.counters["GOP/s"] = operations / seconds / 1e9;
  if (tally.streamed_bytes > 0) state.counters["GB/s"] = tally.streamed_bytes / seconds / 1e9;
  if (prepared.items > 0) state.counters["items/s"] = static_cast<double>(prepared.items) / seconds;
  if (share > 0) state.counters["limit%"] = 100 * share;
}

}  // namespace

std::unique_ptr<kernels::Compute> make_compute(int threads, kernels::Precision precision,
                                               const kernels::Isa& isa) {
  auto compute = std::make_unique<kernels::Compute>(threads, precision, isa);
  compute->tuning() = loaders::load_tuning(isa.name);
  return compute;
}

void register_workload(const Workload& workload, int threads, kernels::Precision precision,
                       const kernels::Isa& isa) {
  const std::string name = fmt::format("{}/{}", workload.name, isa.name);
  const auto measure = [=, &isa](benchmark::State& state) {
    // Google Benchmark calls a benchmark several times in a row, so the last one is kept ready.
    static struct {
      std::string name;
      std::unique_ptr<kernels::Compute> compute;
      Prepared prepared;
    } ready;
    if (ready.name != name) {
      ready = {name, make_compute(threads, precision, isa)};
      ready.compute->run([&] {
        ready.prepared = workload.prepare(*ready.compute);
        ready.prepared.run();
      });
    }
    const Limits& limits = limits_of(*ready.compute);
    ready.compute->run([&] { time_runs(state, *ready.compute, ready.prepared, limits); });
  };
  benchmark::RegisterBenchmark(name.c_str(), measure)->UseRealTime()->Unit(benchmark::kMillisecond);
}

}  // namespace vlm::bench
