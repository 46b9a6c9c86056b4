#include <atomic>
#include <catch2/catch.hpp>
#include <filesystem>

#include "tests/models/layers/experts/random_mixture.h"
#include "tests/support/errors.h"

namespace vlm::models {
namespace {

using kernels::RowMode;
using test::RandomMixture;
using enum kernels::WeightFormat;

constexpr Index kExperts = 48;  // More than are read ahead.
constexpr Index kExpertBytes = 3 * RandomMixture::kWidth * RandomMixture::kHidden;  // Roughly.

/// One layer twice over: in memory, and under a limit that nothing else counts against.
struct LimitedLayer {
  explicit LimitedLayer(Index experts_that_fit) : limit(experts_that_fit * kExpertBytes) {}

  /// Checks that both give the same bits, and returns how many experts were read.
  Index run(Index first, Index rows, RowMode mode = RowMode::Few) {
    const Index before = store->statistics().reads;
    const ConstRows part = input.view().slice_rows(first, rows);
    const bool same = test::forward(*limited, compute, part, mode) ==
                      test::forward(*in_memory, compute, part, mode);
    CHECK(same);
    return store->statistics().reads - before;
  }
  Index cached() const { return store->statistics().cached_bytes; }

  Index limit;
  RandomMixture mixture{kExperts, {Q8_0, Q6_K, Q8_0}};
  std::shared_ptr<ExpertStore> store = std::make_shared<ExpertStore>(
      mixture.files(), [this] { return limit - cached(); }, std::chrono::milliseconds(0));
  std::unique_ptr<FeedForward> limited = make_mixture(mixture.weights, store);
  std::unique_ptr<FeedForward> in_memory =
      make_mixture(mixture.weights, std::make_shared<ExpertStore>(mixture.files()));
  std::mt19937_64 random{4};
  test::RandomRows input{300, RandomMixture::kWidth, random};
  kernels::Compute compute{2, kernels::Precision::Fast, test::tested_isa()};
};

TEST_CASE("a model that fits is used where it is mapped") {
  LimitedLayer layer(2 * kExperts);
  CHECK(layer.run(0, 20) == 0);
  CHECK(layer.cached() == 0);
}

TEST_CASE("the weights that are not routed come first") {
  LimitedLayer layer(2 * kExperts);
  layer.store->keep_resident(layer.limit - 24 * kExpertBytes);
  CHECK(layer.run(0, 300) == kExperts);
  CHECK(layer.cached() <= 24 * kExpertBytes);
}

TEST_CASE("a prompt reads each expert once, however small the cache") {
  const Index fitting = GENERATE(0, 5, 40);
  LimitedLayer layer(fitting);
  CHECK(layer.run(0, 300, RowMode::Many) == kExperts);
  CHECK(layer.cached() <= std::max(fitting, Index{3}) * kExpertBytes);
  for (Index row = 0; row < 20; ++row) CHECK(layer.run(row, 1) <= 3);
}

TEST_CASE("a second prompt finds in the cache what the first left") {
  LimitedLayer layer(kExperts / 2);
  layer.run(0, 300, RowMode::Many);
  CHECK(layer.run(0, 300, RowMode::Many) <= kExperts * 2 / 3);
}

TEST_CASE("popular experts outlast those that are used once") {
  LimitedLayer layer(12);
  for (int repeat = 0; repeat < 30; ++repeat) layer.run(0, 1);
  for (Index row = 1; row < 12; ++row) layer.run(row, 1);
  CHECK(layer.run(0, 1) == 0);
}

TEST_CASE("the cache follows the memory that is left") {
  LimitedLayer layer(30);
  layer.run(0, 300);
  CHECK(layer.cached() > 20 * kExpertBytes);
  layer.limit = 10 * kExpertBytes;
  layer.run(0, 1);
  CHECK(layer.cached() <= layer.limit);
  layer.limit = 30 * kExpertBytes;
  layer.run(0, 300);
  CHECK(layer.cached() > 20 * kExpertBytes);
}

TEST_CASE("a pass that is cancelled at any point leaves the cache sound") {
  LimitedLayer layer(20);
  // Only the leader checks, and a second thread could leave it too few pieces.
  kernels::Compute alone(1, kernels::Precision::Fast, test::tested_isa());
  for (int checks = 0; checks < 200; checks += 13) {
    std::atomic<int> left = checks;
    const auto cancelled_pass = [&] {
      test::forward(*layer.limited, alone, layer.input.view(), RowMode::Few,
                    [&] { return --left < 0; });
    };
    test::check_refused(cancelled_pass, ErrorCode::Cancelled, {"cancelled"});
    layer.run(checks, 5);
  }
}

TEST_CASE("a read that fails is an error, and is tried again") {
  LimitedLayer layer(20);
  const MappedFile& file = layer.mixture.files().front();
  const std::string contents(reinterpret_cast<const char*>(file.bytes().data()),
                             file.bytes().size());
  // Only the last expert is cut, so no other read is under way when the file is put back.
  std::filesystem::resize_file(file.path(), contents.size() - 1);
  const auto pass = [&] {
    test::forward(*layer.limited, layer.compute, layer.input.view(), RowMode::Few);
  };
  test::check_refused(pass, ErrorCode::Io, {"cannot read", file.path().string()});
  std::ofstream(file.path(), std::ios::binary) << contents;
  layer.run(0, 300);
}

}  // namespace
}  // namespace vlm::models
