#include "kernels/bandwidth.h"

#include <algorithm>
#include <chrono>

#include "kernels/probes.h"

namespace vlm::kernels {

double measure_bandwidth(Compute& compute, Index bytes, int rounds) {
  constexpr Index kPiecesPerThread = 32;
  constexpr Index kPage = 4096;
  const Index pieces = kPiecesPerThread * compute.threads();
  const Index piece_bytes = round_up(ceil_div(bytes, pieces), kPage);
  Buffer<std::byte> memory(pieces * piece_bytes);
  const auto piece_at = [&](Index piece) { return memory.data() + piece * piece_bytes; };
  // Until a page is written, it is the system's one page of zeros.
  compute.parallel_for("write", pieces, [&](Index piece, int /*worker*/) {
    for (Index at = 0; at < piece_bytes; at += kPage) piece_at(piece)[at] = std::byte{1};
  });

  double best = 0;
  for (int round = 0; round < rounds; ++round) {
    // CPUs differ in how many streams it takes to fill their queues.
    const Index streams = Index{8} >> (round % 4);
    const auto start = std::chrono::steady_clock::now();
    compute.parallel_for("read", pieces, [&](Index piece, int /*worker*/) {
      compute.table().probes.read(piece_at(piece), piece_bytes, streams);
    });
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    best = std::max(best, static_cast<double>(memory.size()) / taken.count());
  }
  return best;
}

}  // namespace vlm::kernels
