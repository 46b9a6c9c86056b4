#include "kernels/compute.h"

#include <omp.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <catch2/catch.hpp>
#include <cfenv>
#include <thread>
#include <vector>

#include "base/error.h"

namespace vlm::kernels {
namespace {

/// Whether each piece of many loops, of many sizes, ran exactly once.
bool runs_each_piece_once(Compute& compute) {
  bool right = true;
  compute.run([&] {
    for (Index pieces = 0; pieces < 300; ++pieces) {
      std::vector<int> calls(pieces);
      compute.parallel_for("count", pieces, [&](Index piece, int worker) {
        calls[piece] += worker < compute.threads() ? 1 : 2;
      });
      right = right && std::ranges::count(calls, 1) == pieces;
    }
  });
  return right;
}

TEST_CASE("every piece runs once, on any number of threads") {
  Compute compute(GENERATE(1, 2, 3, 8, 64), Precision::Fast);
  CHECK(runs_each_piece_once(compute));
  CHECK(runs_each_piece_once(compute));
}

TEST_CASE("a team works with fewer threads than it asked for") {
  std::atomic<int> right = 0;
#pragma omp parallel num_threads(2)  // Regions inside another are granted one thread.
  {
    Compute compute(4, Precision::Fast);
    right += runs_each_piece_once(compute) ? 1 : 0;
  }
  CHECK(right == 2);
}

TEST_CASE("a stalled worker's pieces are taken by the others") {
  Compute compute(3, Precision::Fast);
  std::atomic<Index> done = 0;
  compute.run([&] {
    compute.parallel_for("stall", 90, [&](Index piece, int /*worker*/) {
      while (piece == 30 && done < 89) std::this_thread::yield();
      ++done;
    });
  });
  CHECK(done == 90);
}

TEST_CASE("cancellation skips the remaining pieces and leaves the team usable") {
  Compute compute(1, Precision::Fast);
  Index done = 0;
  const auto work = [&] { compute.parallel_for("count", 1000, [&](Index, int) { ++done; }); };
  CHECK_THROWS_WITH(compute.run(work, [&] { return done == 10; }), "cancelled");
  CHECK(done == 10);
  CHECK(runs_each_piece_once(compute));
}

TEST_CASE("an exception leaves the region, and the team usable") {
  Compute compute(4, Precision::Fast);
  CHECK_THROWS_AS(compute.run([] { throw std::bad_alloc(); }), std::bad_alloc);
  CHECK(runs_each_piece_once(compute));
}

TEST_CASE("the host's rounding mode neither reaches kernels nor is lost") {
  const auto rounds_up = [] {
    volatile float one = 1;
    return one + 1e-10F > 1;
  };
  Compute compute(1, Precision::Fast);
  bool inside = true;
  std::fesetround(FE_UPWARD);
  compute.run([&] { inside = rounds_up(); });
  const bool after = rounds_up();
  std::fesetround(FE_TONEAREST);
  CHECK_FALSE(inside);
  CHECK(after);
}

TEST_CASE("a ceiling never gives an ISA above it, or one that the CPU lacks") {
  for (const Isa& ceiling : all_isas()) {
    const Isa& chosen = choose_isa(ceiling.name);
    CHECK(chosen.runs_here());
    CHECK((ceiling.runs_here() ? &chosen == &ceiling : &chosen < &ceiling));
  }
  CHECK(choose_isa("").runs_here());
  CHECK(choose_isa("").by_default);
}

TEST_CASE("an unknown ISA is an error that lists the names") {
  for (const Isa& isa : all_isas()) {
    CHECK_THROWS_WITH(choose_isa("sse9"),
                      Catch::Contains("sse9") && Catch::Contains(std::string(isa.name)));
  }
}

TEST_CASE("no more threads are runnable than the affinity allows") {
  int runnable = 0;
  std::thread([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) == 0) runnable = runnable_threads(8);
  }).join();
  CHECK(runnable == 1);
  CHECK(runnable_threads(1) == 1);
}

TEST_CASE("an absurd number of threads is refused") {
  CHECK_THROWS_AS(Compute(GENERATE(-1, 100000), Precision::Fast), Error);
}

}  // namespace
}  // namespace vlm::kernels
