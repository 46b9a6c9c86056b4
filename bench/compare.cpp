#include "bench/compare.h"

#include <fmt/core.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <vector>

#include "base/error.h"
#include "base/mapped_file.h"

namespace vlm::bench {
namespace {

std::map<std::string, std::vector<double>> read_times(const std::filesystem::path& path) {
  const MappedFile file(path);
  std::map<std::string, std::vector<double>> times;
  try {
    const auto results = nlohmann::json::parse(file.bytes());
    for (const auto& run : results.at("benchmarks")) {
      if (run.at("run_type") == "iteration")
        times[run.at("run_name")].push_back(run.at("real_time"));
    }
  } catch (const nlohmann::json::exception& error) {
    fail(ErrorCode::InvalidArgument, "{} was not written by --benchmark_out: {}", path.string(),
         error.what());
  }
  return times;
}

struct Estimate {
  explicit Estimate(const std::vector<double>& times) {
    const auto count = static_cast<double>(times.size());
    mean = std::reduce(times.begin(), times.end()) / count;
    double squares = 0;
    for (const double time : times) squares += (time - mean) * (time - mean);
    relative_error = std::sqrt(squares / (count - 1) / count) / mean;
  }

  double mean;
  double relative_error;  ///< The mean's standard error. NaN for one run.
};

}  // namespace

void compare(const std::filesystem::path& before, const std::filesystem::path& after) {
  const auto old_times = read_times(before);
  auto new_times = read_times(after);
  fmt::print("{:60}{:>12}{:>12}{:>9}{:>9}\n", "benchmark", "before, ms", "after, ms", "change",
             "noise");
  for (const auto& [name, times] : old_times) {
    const auto match = new_times.extract(name);
    if (match.empty()) {
      fmt::print("{:60}  only before\n", name);
      continue;
    }
    const Estimate first(times);
    const Estimate second(match.mapped());
    const double change = second.mean / first.mean - 1;
    const double noise = 3 * std::hypot(first.relative_error, second.relative_error);
    fmt::print("{:60}{:12.4g}{:12.4g}{:+8.1f}%", name, first.mean, second.mean, 100 * change);
    if (std::isnan(noise)) {
      fmt::print("  unknown: use --benchmark_repetitions\n");
    } else {
      fmt::print("{:8.1f}%  {}\n", 100 * noise,
                 std::abs(change) <= noise ? "same"
                 : change < 0              ? "faster"
                                           : "slower");
    }
  }
  for (const auto& [name, times] : new_times) fmt::print("{:60}  only after\n", name);
}

}  // namespace vlm::bench
