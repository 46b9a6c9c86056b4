#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "cli/serve/http/error.h"
#include "vlm/vlm.hpp"

namespace vlm::cli::serve {

/// Totals since the start, for Prometheus. Any thread may use it.
class Metrics {
 public:
  void count_response(Status status);
  /// `waited_s` passed between the request's arrival and the call that gave `result`.
  void count_answer(const Result& result, double waited_s);

  /// In Prometheus's text format, with the state of the engine and of the requests' memory.
  std::string text(const Engine& engine, std::size_t request_bytes) const;

 private:
  class Histogram {
   public:
    void add(double seconds);
    std::string text(std::string_view name, std::string_view help) const;

   private:
    static constexpr std::array kBounds{0.05, 0.1, 0.25, 0.5, 1., 2.5, 5., 10., 30., 60., 300.};

    std::array<std::uint64_t, kBounds.size()> at_most_{};
    std::uint64_t count_ = 0;
    double sum_ = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::string, double> responses_;
  std::map<std::string, double> answers_{
      {"cancelled", 0}, {"length", 0}, {"stop", 0}, {"tool_calls", 0}};
  std::uint64_t prompt_tokens_ = 0;
  std::uint64_t cached_tokens_ = 0;
  std::uint64_t generated_tokens_ = 0;
  std::uint64_t drafted_tokens_ = 0;
  std::uint64_t accepted_tokens_ = 0;
  std::map<std::string, double> phase_seconds_;
  Histogram first_token_;
  Histogram duration_;
};

}  // namespace vlm::cli::serve
