#include "bench/workload.h"

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <numeric>

#include "bench/limits.h"
#include "bench/stopwatch.h"
#include "loaders/tuning_profile.h"

namespace vlm::bench {
namespace {

/// Runs the benchmark's loop. Rates are of its best run, since noise only ever adds time; the time
/// that Google Benchmark prints beside them is the mean.
void time_runs(benchmark::State& state, kernels::Compute& compute, const Prepared& prepared,
               const Limits& limits) {
  double seconds = std::numeric_limits<double>::infinity();
  while (state.KeepRunning()) {
    compute.tally() = {};
    seconds = std::min(seconds, best_seconds(1, prepared.run));
  }
  const kernels::Tally& tally = compute.tally();
  const double operations = std::reduce(tally.operations.begin(), tally.operations.end());
  const double arithmetic_seconds =
      std::transform_reduce(tally.operations.begin(), tally.operations.end(),
                            limits.operations_per_second.begin(), 0.0, std::plus(), std::divides());
  const double least_seconds =
      std::max(arithmetic_seconds, tally.streamed_bytes / limits.bytes_per_second);
  state.counters["best_ms"] = seconds * 1e3;
  if (operations > 0) state.counters["GOP/s"] = operations / seconds / 1e9;
  if (tally.streamed_bytes > 0) state.counters["GB/s"] = tally.streamed_bytes / seconds / 1e9;
  if (prepared.items > 0) state.counters["items/s"] = static_cast<double>(prepared.items) / seconds;
  if (least_seconds > 0) state.counters["limit%"] = 100 * least_seconds / seconds;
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
