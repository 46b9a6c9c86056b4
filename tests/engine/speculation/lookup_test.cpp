#include <catch2/catch.hpp>
#include <random>
#include <string>
#include <vector>

#include "models/prompt_lookup.h"

namespace vlm::models {
namespace {

/// Prompt lookup on one growing text, in which a token is a letter.
class Lookup : DraftSink {
 public:
  std::string after(std::string_view more, std::size_t wanted = 6) {
    ids_.insert(ids_.end(), more.begin(), more.end());
    wanted_ = wanted;
    guesses_.clear();
    confidences.clear();
    const DraftRequest request{context_.get(), ids_, this};
    drafter_->draft(compute_, {&request, 1});
    return guesses_;
  }

  std::vector<float> confidences;

 private:
  bool add(TokenId token, float confidence) override {
    guesses_ += static_cast<char>(token);
    confidences.push_back(confidence);
    return guesses_.size() < wanted_;
  }

  kernels::Compute compute_{1, kernels::Precision::Fast};
  std::unique_ptr<Drafter> drafter_ = make_prompt_lookup();
  std::unique_ptr<DraftContext> context_ = drafter_->new_context(kernels::CacheFormat::F16);
  std::vector<TokenId> ids_;
  std::size_t wanted_ = 0;
  std::string guesses_;
};

TEST_CASE("lookup guesses what followed the longest match, and of equal ones the latest") {
  CHECK(Lookup().after("a").empty());
  CHECK(Lookup().after("abcdef").empty());
  CHECK(Lookup().after("the quick fox; the") == " quick");
  CHECK(Lookup().after("xab123456 yab654321 zab") == "654321");
  CHECK(Lookup().after("xab123456 yab654321;xab") == "123456");
  CHECK(Lookup().after("[Lima, size: 123456][Oslo, size: 654321](Lima, size: ") == "123456");
}

TEST_CASE("lookup goes on with a repetition that is shorter than its draft") {
  CHECK(Lookup().after("xaa") == "aaaaaa");
  CHECK(Lookup().after("xabab", 5) == "ababa");
}

TEST_CASE("lookup looks in the answer so far, and trusts a longer match more") {
  Lookup lookup;
  CHECK(lookup.after("question").empty());
  CHECK(lookup.after("|0123456789|") == "012345");
  const std::vector<float> early = lookup.confidences;
  CHECK(early.front() < early.back());
  CHECK(lookup.after("012") == "345678");
  CHECK(lookup.confidences.front() == early[3]);
}

TEST_CASE("lookup forgets nothing as its index grows") {
  std::minstd_rand random;
  std::string text(30000, ' ');
  for (char& letter : text) letter = static_cast<char>('a' + random() % 26);
  Lookup lookup;
  for (std::size_t at = 0; at < text.size(); at += 10) lookup.after(text.substr(at, 10));
  for (std::size_t at = 0; at + 20 < text.size(); at += 97) {
    REQUIRE(lookup.after(text.substr(at, 12)) == text.substr(at + 12, 6));
  }
}

}  // namespace
}  // namespace vlm::models
