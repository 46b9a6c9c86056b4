#include "bench/limits.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>

#include "base/cpu.h"
#include "bench/stopwatch.h"
#include "kernels/attention/kernels.h"
#include "kernels/probes.h"

namespace vlm::bench {
namespace {

constexpr Index kPiecesPerThread = 32;

double measure_arithmetic(kernels::Compute& compute, double (*multiply)(Index)) {
  constexpr Index kRounds = 10000;
  const Index pieces = kPiecesPerThread * compute.threads();
  const double seconds = best_seconds(
      8, [&] { compute.parallel_for("multiply", pieces, [&](Index, int) { multiply(kRounds); }); });
  return multiply(kRounds) * static_cast<double>(pieces) / seconds;
}

}  // namespace

const Limits& limits_of(kernels::Compute& compute) {
  static std::map<std::pair<std::string_view, int>, Limits> measured;
  const auto [entry, is_new] = measured.try_emplace({compute.isa(), compute.threads()});
  Limits& limits = entry->second;
  if (is_new) {
    compute.run([&] {
      std::ranges::transform(compute.table().probes.multiply, limits.operations_per_second.begin(),
                             [&](auto multiply) { return measure_arithmetic(compute, multiply); });
    });
  }
  return limits;
}

const kernels::BandwidthProbe& bandwidth_probe(kernels::Compute& compute) {
  constexpr Index kBeyondCaches = Index{1} << 30;
  static std::pair<std::string_view, int> team;
  static std::optional<kernels::BandwidthProbe> probe;
  if (const std::pair wanted(compute.isa(), compute.threads()); !probe || team != wanted) {
    probe.emplace(compute, kBeyondCaches, 16);
    team = wanted;
  }
  return *probe;
}

void print_limits(int threads) {
  using enum kernels::Arithmetic;
  fmt::print("{}, {} threads\n{:14}{:>12}{:>12}{:>12}{:>12}\n", cpu_name(), threads, "ISA",
             "f32 GOP/s", "bf16 GOP/s", "int8 GOP/s", "read GB/s");
  for (const kernels::Isa& isa : kernels::all_isas()) {
    if (isa.name.starts_with("emulated")) continue;
    if (!isa.runs_here()) {
      fmt::print("{:14}{:>48}\n", isa.name, "does not run here");
      continue;
    }
    kernels::Compute compute(threads, kernels::Precision::Fast, isa);
    const Limits& limits = limits_of(compute);
    double bandwidth = 0;
    compute.run([&] { bandwidth = bandwidth_probe(compute).best(); });
    fmt::print("{:14}{:12.0f}{:>12}{:12.0f}{:12.1f}\n", isa.name, limits.of(F32) / 1e9,
               isa.table.attention.has_bf16 ? fmt::format("{:.0f}", limits.of(Bf16) / 1e9) : "-",
               limits.of(Int8) / 1e9, bandwidth / 1e9);
  }
}

}  // namespace vlm::bench
