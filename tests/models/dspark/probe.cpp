// probe-dspark MODEL DRAFTER exact|fast TOKENS [PLACE]...
//
// Runs the model over TOKENS, a file of int32, and drafts a block at each PLACE as it passes. Then
// it drafts them all again, in one batch of forks. Each draft is a line: its token, its confidence,
// and the head's row and the logit of each candidate.

#include <cstring>
#include <iomanip>
#include <iostream>

#include "models/dspark/block_drafter.h"
#include "models/model.h"

namespace vlm::models {
namespace {

struct Drafts final : DraftSink {
  bool add(TokenId token, float confidence) override {
    made.emplace_back(token, confidence);
    return true;
  }
  std::vector<std::pair<TokenId, float>> made;
};

void print_drafts(kernels::Compute& compute, Drafter& drafter, std::span<const TokenId> ids,
                  std::span<const Sequence> sequences) {
  Drafts drafts;
  std::vector<DraftRequest> batch;
  for (const Sequence& sequence : sequences) {
    batch.push_back({sequence.draft_context(), ids.first(sequence.length() + 1), &drafts});
  }
  drafter.draft(compute, batch);
  const dspark::Chain& chain = dynamic_cast<dspark::BlockDrafter&>(drafter).chain();
  for (Index row = 0; const auto& [token, confidence] : drafts.made) {
    std::cout << std::setprecision(9) << token << ' ' << confidence;
    for (const auto& [head_row, logit] : chain.candidates(row++)) {
      std::cout << ' ' << head_row << ' ' << logit;
    }
    std::cout << '\n';
  }
}

void probe(std::span<const std::string> arguments) {
  if (arguments.size() < 4) throw std::invalid_argument("too few arguments");
  Model model = load_model(arguments[0]);
  Decoder& decoder = model.decoder;
  const auto drafter = dspark::load(
      arguments[1], {arguments[0], decoder.embeddings(), decoder.head(), decoder.layers()});
  decoder.tap(drafter->taps());

  const MappedFile file(arguments[3]);
  std::vector<TokenId> tokens(file.bytes().size() / sizeof(TokenId));
  std::memcpy(tokens.data(), file.bytes().data(), tokens.size() * sizeof(TokenId));

  const bool exact = arguments[2] == "exact";
  const auto format = exact ? kernels::CacheFormat::F32 : kernels::CacheFormat::F16;
  kernels::Compute compute(0, exact ? kernels::Precision::Exact : kernels::Precision::Fast);
  Sequence sequence = decoder.new_sequence(format);
  sequence.set_draft_context(drafter->new_context(format));
  compute.run([&] {
    std::vector<Sequence> forks;
    for (const std::string& place : arguments.subspan(4)) {
      const Index first = sequence.length();
      const std::span ids = std::span(tokens).subspan(first, std::stol(place) - first);
      const auto mode = ids.size() < 48 ? kernels::RowMode::Few : kernels::RowMode::Many;
      const Span span{.sequence = &sequence, .ids = ids, .logit_rows = 1};
      decoder.forward(compute, {&span, 1}, mode);
      const KeptRows kept{sequence.draft_context(), first, ids};
      drafter->observe(compute, {&kept, 1}, decoder.taps(), mode);
      // Half of the forks are made at the end, and the rest while their last rows may be waiting.
      forks.push_back(sequence.fork(sequence.length()));
      print_drafts(compute, *drafter, tokens, {&sequence, 1});
    }
    for (std::size_t index = 0; index < forks.size(); index += 2) {
      forks[index] = sequence.fork(forks[index].length());
    }
    print_drafts(compute, *drafter, tokens, forks);
  });
}

}  // namespace
}  // namespace vlm::models

int main(int argc, char** argv) try {
  vlm::models::probe(std::vector<std::string>(argv + 1, argv + argc));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
