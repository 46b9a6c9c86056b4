#include "engine/cache.h"

#include <algorithm>
#include <catch2/catch.hpp>

#include "models/model.h"
#include "tests/engine/tiny_model.h"

namespace vlm::engine {
namespace {

constexpr Index kImageBytes = 1000;

Embeddings some_embeddings(Index bytes = kImageBytes) {
  return std::make_shared<Buffer<float>>(bytes / 4);
}

/// `rows` rows of which only the first `shared` are the same for every `branch`.
Transcript branch(TokenId branch, Index shared, Index rows) {
  Transcript transcript{std::vector<TokenId>(shared, 0), std::vector(rows, kernels::RowMode::Few)};
  transcript.ids.resize(rows, branch);
  return transcript;
}

struct Prefixes {
  /// Resumes from the cache, runs the rest and stores it. Returns how many rows were known.
  Index run(const Transcript& transcript) {
    std::optional<models::Sequence> known = cache.find_prefix(transcript, 0);
    models::Sequence sequence =
        known ? std::move(*known) : model.decoder.new_sequence(kernels::CacheFormat::F16);
    const Index resumed = sequence.length();
    const models::Span span{&sequence, std::span(transcript.ids).subspan(resumed), {}, 1};
    compute.run([&] { model.decoder.forward(compute, {&span, 1}, kernels::RowMode::Few); });
    cache.store_prefix(transcript, sequence);
    return resumed;
  }

  Cache cache{1 << 20};
  models::Model model = models::load_model(test::TinyModel::shared().path().string());
  kernels::Compute compute{1, kernels::Precision::Fast};
};

TEST_CASE("the least recently used image goes first") {
  Cache cache(2 * kImageBytes);
  cache.store_image({1}, some_embeddings());
  cache.store_image({2}, some_embeddings());
  CHECK(cache.find_image({1}));
  cache.store_image({3}, some_embeddings());
  CHECK(cache.find_image({1}));
  CHECK_FALSE(cache.find_image({2}));
  CHECK(cache.bytes() == 2 * kImageBytes);
}

TEST_CASE("an entry past the limit pushes nothing out") {
  Cache cache(2 * kImageBytes);
  cache.store_image({1}, some_embeddings());
  cache.store_image({2}, some_embeddings(3 * kImageBytes));
  CHECK(cache.find_image({1}));
  CHECK_FALSE(cache.find_image({2}));
}

TEST_CASE_METHOD(Prefixes, "the longest of several prefixes is found") {
  CHECK(run(branch(1, 10, 100)) == 0);
  CHECK(run(branch(2, 50, 100)) == 10);
  CHECK(run(branch(3, 30, 100)) == 30);
  CHECK(run(branch(1, 10, 100)) == 99);
  CHECK(run(branch(2, 50, 120)) == 100);
  CHECK_FALSE(cache.find_prefix(branch(4, 50, 100), 50));
}

TEST_CASE_METHOD(Prefixes, "shared memory counts once, and a longer prefix replaces its start") {
  run(branch(1, 1000, 1010));
  const Index one = cache.bytes();
  run(branch(2, 1000, 1010));
  CHECK(cache.bytes() > one);
  CHECK(cache.bytes() < one + one / 4);

  cache.clear();
  for (const Index rows : {300, 1010, 500}) run(branch(1, std::min<Index>(rows, 1000), rows));
  CHECK(cache.bytes() == one);
}

TEST_CASE_METHOD(Prefixes, "images and prefixes are under one limit") {
  run(branch(1, 0, 100));
  run(branch(1, 0, 50));
  cache.store_image({1}, some_embeddings(1 << 20));
  CHECK(cache.bytes() == 1 << 20);
  CHECK(run(branch(1, 0, 100)) == 0);
  CHECK_FALSE(cache.find_image({1}));
}

}  // namespace
}  // namespace vlm::engine
