// The policy on a simulated machine, whose times are noisy but seeded.

#include <array>
#include <catch2/catch.hpp>
#include <cmath>
#include <random>
#include <vector>

#include "engine/speculation/draft_policy.h"

namespace vlm::engine {
namespace {

/// Times are in passes of one row.
struct World {
  double row_cost = 0.05;
  double drafting_cost = 0;
  double acceptance = 0.9;
  float confidence = 0.9F;
};

class Simulation {
 public:
  explicit Simulation(Index answers = 1) : drafts_(answers) {
    for (Draft& draft : drafts_) pointers_.push_back(&draft);
  }

  /// The speed over so many rounds, as a multiple of that without drafts.
  double run(const World& world, int rounds) {
    const auto cost = [&](Index rows) {
      return 1 + world.row_cost * static_cast<double>(rows - 1);
    };
    const Index answers = std::ssize(drafts_);
    double time = 0;
    Index tokens = 0;
    for (int round = 0; round < rounds; ++round) {
      if (policy_.start_round(answers)) time += propose(world);
      Index rows = 0;
      for (Draft& draft : drafts_) {
        rows += 1 + draft.checked();
        tokens += 1 + verify(draft, world);
      }
      time += cost(rows);
      policy_.costs().record(rows, measure(cost(rows)));
    }
    return static_cast<double>(tokens) / static_cast<double>(answers) * cost(answers) / time;
  }

  static constexpr Index kMostDrafts = 15;

 private:
  double propose(const World& world) {
    for (Draft& draft : drafts_) {
      draft.open(0, policy_.terms(kMostDrafts, 2));
      while (draft.add(1, world.confidence)) {
      }
    }
    policy_.choose(pointers_, measure(world.drafting_cost));
    return world.drafting_cost;
  }

  Index verify(Draft& draft, const World& world) {
    Index row = 0;
    while (draft.confirm(row, uniform() < world.acceptance ? 1 : 0)) ++row;
    draft.clear();
    return row;
  }

  /// With jitter, and now and then a long wait for the CPU.
  double measure(double time) {
    return time * (0.93 + 0.14 * uniform()) * (uniform() < 0.02 ? 5 : 1);
  }
  double uniform() { return static_cast<double>(random_()) * 0x1p-32; }

  DraftPolicy policy_{0};
  std::vector<Draft> drafts_;
  std::vector<Draft*> pointers_;
  std::mt19937 random_{1};
};

/// That of the best fixed length, for one answer.
double best_speed(const World& world) {
  double best = 1;
  double tokens = 1;
  for (int drafts = 1; drafts <= Simulation::kMostDrafts; ++drafts) {
    tokens += std::pow(world.acceptance, drafts);
    best = std::max(best, tokens / (1 + world.row_cost * drafts + world.drafting_cost));
  }
  return best;
}

TEST_CASE("the policy comes near the best fixed length, and never loses 3%") {
  const World world{.row_cost = GENERATE(0.02, 0.1, 0.35, 1.0),
                    .drafting_cost = GENERATE(0.0, 0.25),
                    .acceptance = GENERATE(0.0, 0.2, 0.5, 0.8, 0.97),
                    .confidence = GENERATE(0.1F, 0.9F)};
  CAPTURE(world.row_cost, world.drafting_cost, world.acceptance, world.confidence);
  Simulation simulation;
  simulation.run(world, 2000);
  CHECK(simulation.run(world, 4000) >= std::max(0.97, 0.9 * best_speed(world)));
}

TEST_CASE("a sure drafter that is always wrong is soon given up, and noticed when it improves") {
  Simulation simulation;
  CHECK(simulation.run({.row_cost = 0.1, .drafting_cost = 0.25, .acceptance = 0}, 500) > 0.97);
  const World better{.row_cost = 0.1, .drafting_cost = 0.25};
  simulation.run(better, 500);
  CHECK(simulation.run(better, 1000) > 0.9 * best_speed(better));
}

TEST_CASE("a batch drafts only while rows are cheap") {
  CHECK(Simulation(4).run({.row_cost = 0.02}, 1000) > 2.5);
  CHECK(Simulation(32).run({.row_cost = 0.3, .acceptance = 0.6}, 1000) > 0.97);
  CHECK(Simulation(200).run({.row_cost = 0.3}, 10) == Approx(1));
}

TEST_CASE("costs are learnt while the machine slows down") {
  const auto cost = [](Index rows) { return rows <= 4 ? 1.0 : 2.0; };
  PassCosts costs;
  double pace = 1;
  for (int round = 0; round < 2000; ++round, pace *= 1.001) {
    const Index rows = std::array{1, 4, 5, 8, 2}[round % 5];
    costs.record(rows, pace * cost(rows));
  }
  for (const Index rows : {2, 4, 5, 8}) CHECK(costs.of(rows) == Approx(cost(rows)).margin(0.1));
}

TEST_CASE("a draft takes no token that the model lacks, and any confidence") {
  DraftPolicy policy(3);
  Draft draft;
  draft.open(0, policy.terms(10, 100));
  CHECK_FALSE(draft.add(100, 1));
  CHECK_FALSE(draft.add(-1, 1));
  CHECK_FALSE(draft.has_unchecked());
  CHECK(draft.add(5, std::nanf("")));
  CHECK(draft.next_chance() == 0);
  CHECK(draft.add(6, 1e9F));
  CHECK_FALSE(draft.add(7, -1));
}

}  // namespace
}  // namespace vlm::engine
