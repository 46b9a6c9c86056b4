#include "kernels/bandwidth.h"

#include <chrono>

#include "kernels/probes.h"

namespace vlm::kernels {
namespace {

constexpr Index kPiecesPerThread = 32;
constexpr Index kPage = 4096;

}  // namespace

BandwidthProbe::BandwidthProbe(Compute& compute, Index bytes, int rounds)
    : pieces_(kPiecesPerThread * compute.threads()),
      piece_bytes_(round_up(ceil_div(bytes, pieces_), kPage)),
      memory_(pieces_ * piece_bytes_) {
  // Until a page is written, it is the system's one page of zeros.
  compute.parallel_for("write", pieces_, [&](Index piece, int /*worker*/) {
    std::byte* first = memory_.data() + piece * piece_bytes_;
    for (Index at = 0; at < piece_bytes_; at += kPage) first[at] = std::byte{1};
  });
  for (int round = 0; round < rounds; ++round) {
    // CPUs differ in how many streams it takes to fill their queues.
    const Index streams = Index{8} >> (round % 4);
    if (const double rate = measure(compute, streams); rate > best_) {
      best_ = rate;
      best_streams_ = streams;
    }
  }
}

double BandwidthProbe::measure(Compute& compute, Index streams) const {
  const auto start = std::chrono::steady_clock::now();
  compute.parallel_for("read", pieces_, [&](Index piece, int /*worker*/) {
    compute.table().probes.read(memory_.data() + piece * piece_bytes_, piece_bytes_, streams);
  });
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  return static_cast<double>(memory_.size()) / taken.count();
}

}  // namespace vlm::kernels
