#include "bench/profile.h"

#include <fmt/core.h>

#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/error.h"
#include "bench/stopwatch.h"

namespace vlm::bench {
namespace {

constexpr std::array kManyCores{16, 64};

struct Loop {
  const char* name;
  Index pieces;
  double start, seconds;
};

/// One run of a workload.
struct Recording final : kernels::LoopObserver {
  Recording(const Workload& workload, int threads, kernels::Precision precision) {
    const auto compute = make_compute(threads, precision, kernels::default_isa());
    compute->run([&] {
      const Prepared prepared = workload.prepare(*compute);
      prepared.run();
      compute->observe(this);
      stopwatch = {};
      prepared.run();
      seconds = stopwatch.seconds();
    });
  }

  void loop_started(const char* name, Index pieces) override {
    loops.push_back({name, pieces, stopwatch.seconds()});
  }
  void loop_ended() override { loops.back().seconds = stopwatch.seconds() - loops.back().start; }

  Stopwatch stopwatch;
  std::vector<Loop> loops;
  double seconds = 0;
};

struct Total {
  double seconds = 0;
  Index calls = 0;
  Index pieces = 0;
};

std::map<std::string_view, Total> totals_by_name(const Recording& recording) {
  std::map<std::string_view, Total> totals;
  for (const Loop& loop : recording.loops) {
    Total& total = totals[loop.name];
    total = {total.seconds + loop.seconds, total.calls + 1, total.pieces + loop.pieces};
  }
  return totals;
}

/// The share of the work, not of the time, that only one thread can do.
double serial_share(const Recording& recording, int threads) {
  double shared = 0;
  for (const Loop& loop : recording.loops) shared += loop.pieces > 1 ? loop.seconds : 0;
  const double serial = recording.seconds - shared;
  return serial / (serial + shared * threads);
}

void print_table(const Workload& workload, const Recording& recording, int threads,
                 kernels::Precision precision) {
  // How work is cut depends on the team's size, so larger teams run it too, just to be counted.
  std::vector<std::map<std::string_view, Total>> cuts{totals_by_name(recording)};
  for (const int cores : kManyCores)
    cuts.push_back(totals_by_name(Recording(workload, cores, precision)));

  std::vector<std::pair<std::string_view, Total>> rows(cuts[0].begin(), cuts[0].end());
  std::ranges::sort(rows, std::greater(), [](const auto& row) { return row.second.seconds; });
  fmt::print("\n{}: {:.2f} ms, serial share {:.2f}%\n", workload.name, recording.seconds * 1e3,
             100 * serial_share(recording, threads));
  fmt::print("{:18}{:>10}{:>8}{:>8}   mean pieces for {}, {} and {} threads\n", "operation", "ms",
             "%", "calls", threads, kManyCores[0], kManyCores[1]);
  for (const auto& [name, total] : rows) {
    fmt::print("{:18}{:10.2f}{:8.1f}{:8}", name, total.seconds * 1e3,
               100 * total.seconds / recording.seconds, total.calls);
    for (auto& cut : cuts)
      fmt::print("{:10}", cut[name].pieces / std::max<Index>(cut[name].calls, 1));
    fmt::print("\n");
  }
}

}  // namespace

void profile(std::span<const Workload> workloads, int threads, kernels::Precision precision,
             const std::filesystem::path& trace) {
  nlohmann::json events = nlohmann::json::array();
  double elapsed = 0;
  const auto add_event = [&](std::string_view name, double start, double seconds, Index pieces) {
    events.push_back({{"name", name},
                      {"ph", "X"},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", (elapsed + start) * 1e6},
                      {"dur", seconds * 1e6},
                      {"args", {{"pieces", pieces}}}});
  };
  for (const Workload& workload : workloads) {
    const Recording recording(workload, threads, precision);
    print_table(workload, recording, threads, precision);
    add_event(workload.name, 0, recording.seconds, 1);
    for (const Loop& loop : recording.loops)
      add_event(loop.name, loop.start, loop.seconds, loop.pieces);
    elapsed += recording.seconds;
  }
  if (!trace.empty() &&
      !(std::ofstream(trace) << nlohmann::json{{"traceEvents", events}} << std::flush)) {
    fail(ErrorCode::Io, "cannot write {}", trace.string());
  }
}

}  // namespace vlm::bench
