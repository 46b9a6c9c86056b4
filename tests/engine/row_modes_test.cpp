#include "engine/row_modes.h"

#include <algorithm>
#include <catch2/catch.hpp>
#include <string>
#include <utility>
#include <vector>

#include "engine/transcript.h"
#include "models/layers/decoder.h"

namespace vlm::engine {
namespace {

using kernels::kManyRows;
using kernels::RowMode;

std::vector<TokenId> ids_of(std::string_view text) { return {text.begin(), text.end()}; }

/// A character is a token, and '$' is the end token.
struct Outline {
  Outline(std::string_view prompt, std::vector<Index> ends = {},
          std::string_view opening = "$\n<bot\n")
      : ids(ids_of(prompt)), image_ends(std::move(ends)), header(ids_of(opening)) {}

  PromptOutline view() const { return {ids, image_ends, header, end_tokens}; }

  std::vector<TokenId> ids;
  std::vector<Index> image_ends;
  std::vector<TokenId> header;
  std::vector<TokenId> end_tokens = {'$'};
};

/// An M or an F for each token.
std::string letters_of(const Outline& outline, bool is_recurrent) {
  std::string letters;
  for (const RowMode mode : choose_row_modes(outline.view(), is_recurrent)) {
    letters += mode == RowMode::Many ? 'M' : 'F';
  }
  return letters;
}

std::string modes_of(const std::string& prompt, const std::vector<Index>& image_ends = {}) {
  return letters_of({prompt, image_ends}, false);
}

std::string times(Index count, char letter) { return std::string(count, letter); }

constexpr Index kSink = models::Decoder::kSinkRows;

/// The modes of a prompt that starts with one long segment.
std::string long_start(Index count) { return times(kSink, 'F') + times(count - kSink, 'M'); }

TEST_CASE("after the sink rows, a segment's length decides its mode") {
  CHECK(modes_of("a") == "F");
  CHECK(modes_of(times(kSink + kManyRows - 1, 'a')) == times(kSink + kManyRows - 1, 'F'));
  CHECK(modes_of(times(kSink + kManyRows, 'a')) == long_start(kSink + kManyRows));
}

TEST_CASE("an image's rows do not depend on the question after it") {
  CHECK(modes_of(times(110, 'a'), {100}) == long_start(100) + times(10, 'F'));
  CHECK(modes_of(times(110, 'a'), {10}) == times(10, 'F') + times(100, 'M'));
  CHECK(modes_of(times(100, 'a'), {100}) == long_start(100));
}

TEST_CASE("a first turn is one segment, with its system message") {
  const std::string prompt = "\n<system\nbe brief$\n<user\n" + times(30, 'q') + "$\n<bot\n";
  CHECK(modes_of(prompt) == long_start(std::ssize(prompt)));
}

TEST_CASE("another turn leaves the earlier rows as they were") {
  const Index question = GENERATE(5, 30, 100);
  const Index answer = GENERATE(5, 30, 100);
  std::string chat = "<user\n" + times(question, 'q') + "$\n<bot\n";
  for (int turn = 0; turn < 3; ++turn) {
    const std::string before = modes_of(chat);
    const std::string next = "$\n<user\nand?$\n<bot\n";
    chat += times(answer, 'a') + next;
    CHECK(modes_of(chat) ==
          before + times(answer, answer < kManyRows ? 'F' : 'M') + times(std::ssize(next), 'F'));
  }
}

TEST_CASE("earlier answers are found when the template shortens their opening") {
  CHECK(modes_of("<user\nq$\n<bot\n" + times(60, 'a') + "$\n<user\nq$\n<bot\n[think]") ==
        times(14, 'F') + times(60, 'M') + times(23, 'F'));
}

TEST_CASE("answers are found in a template that has no token to end a question") {
  const std::string first = "$" + times(20, 'q') + "@(";
  const std::string second = first + times(60, 'a') + "$and?@(";
  CHECK(letters_of({second, {}, "@"}, false) ==
        letters_of({first, {}, "@"}, false) + times(60, 'M') + times(7, 'F'));
}

TEST_CASE(
    "a recurrent decoder's snapshots are followed by streamed rows, in every later turn too") {
  const std::string tags = GENERATE("", "(", "(\n\n)\n\n");
  const std::string history = GENERATE("", "(", "()");
  for (Index length = kManyRows - 12; length < kManyRows + 6; ++length) {
    const std::string question = times(length, 'q') + "$\n<bot\n";
    const Outline first(question + tags);
    const Index snapshot = std::ssize(question) - 1;
    CHECK(choose_snapshots(first.view()) == std::set{snapshot});
    const std::string modes = letters_of(first, true);
    CHECK(modes.substr(snapshot) == times(1 + std::ssize(tags), 'F'));

    const std::string earlier = question + history + times(60, 'a') + "$\n<user\nq$\n<bot\n";
    const Outline second(earlier + tags);
    const Index same = std::ranges::mismatch(first.ids, second.ids).in1 - first.ids.begin();
    CHECK(letters_of(second, true).substr(0, same) == modes.substr(0, same));
  }
}

TEST_CASE("a raw prompt has snapshots after its images and before its last row") {
  CHECK(choose_snapshots(Outline(times(100, 'a'), {10, 30}, "").view()) ==
        std::set<Index>{10, 30, 99});
}

TEST_CASE("transcripts share rows only where ids, modes and images agree") {
  const Transcript first{{1, 2, 9, 9, 3, 4}, std::vector(6, RowMode::Few), {{{7, 7}, 2}}};
  Transcript second = first;
  Index expected = 6;
  SECTION("the same") {}
  SECTION("another id") { second.ids[expected = 4] = 5; }
  SECTION("another mode") { second.modes[expected = 3] = RowMode::Many; }
  SECTION("another image") {
    second.images[0].key[1] = 8;
    expected = 2;
  }
  SECTION("placeholders with no image") {
    second.images.clear();
    expected = 2;
  }
  SECTION("a prefix that stops short of the image") { second = first.prefix(expected = 2); }
  SECTION("a prefix that stops inside the image") { second = first.prefix(expected = 3); }
  CHECK(shared_rows(first, second) == expected);
  CHECK(shared_rows(second, first) == expected);
}

TEST_CASE("an answer's rows stand for either mode") {
  const Transcript answered{{1, 2, 3, 4}, {RowMode::Few, RowMode::Few}, {}};
  const Transcript next{
      {1, 2, 3, 4}, {RowMode::Few, RowMode::Few, RowMode::Many, RowMode::Many}, {}};
  CHECK(shared_rows(answered, next) == 4);
}

}  // namespace
}  // namespace vlm::engine
