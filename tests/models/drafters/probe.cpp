// probe-drafts MODEL DRAFT PROMPT_ROWS ID...
//
// In exact precision, runs the first ids as a prompt and the rest one by one. Each of those is
// first the anchor of a draft, which is printed as a line for each guess: the anchor's position,
// the token, the confidence and the logits.

#include <fmt/core.h>

#include <string>
#include <vector>

#include "models/model.h"

namespace vlm::models {
namespace {

struct Printer final : DraftSink {
  void show(std::span<const float> shown) override { logits.assign(shown.begin(), shown.end()); }
  bool add(TokenId token, float confidence) override {
    fmt::print("{} {} {}", anchor, token, confidence);
    for (const float logit : logits) fmt::print(" {}", logit);
    fmt::print("\n");
    return true;
  }

  Index anchor = 0;
  std::vector<float> logits;
};

void print_drafts(kernels::Compute& compute, Model& model, std::span<const TokenId> ids,
                  Index prompt_rows) {
  constexpr auto kFormat = kernels::CacheFormat::F32;
  Drafter& drafter = *model.drafter;
  model.decoder.tap(drafter.taps());
  Sequence sequence = model.decoder.new_sequence(kFormat);
  const auto context = drafter.new_context(kFormat);
  const auto append = [&](Index rows, kernels::RowMode mode) {
    const KeptRows kept{context.get(), sequence.length(), ids.subspan(sequence.length(), rows)};
    const Span span{.sequence = &sequence, .ids = kept.ids, .logit_rows = 1};
    model.decoder.forward(compute, {&span, 1}, mode);
    drafter.observe(compute, {&kept, 1}, model.decoder.taps(), mode);
  };

  append(prompt_rows, kernels::RowMode::Many);
  Printer printer;
  for (printer.anchor = prompt_rows; printer.anchor < std::ssize(ids); ++printer.anchor) {
    const DraftRequest request{context.get(), ids.first(printer.anchor + 1), &printer};
    drafter.draft(compute, {&request, 1});
    append(1, kernels::RowMode::Few);
  }
}

}  // namespace
}  // namespace vlm::models

int main(int argc, char** argv) {
  using namespace vlm;
  models::Model model = models::load_model(argv[1], {.draft = argv[2]});
  std::vector<TokenId> ids;
  for (const char* word : std::span(argv, argc).subspan(4)) ids.push_back(std::stoi(word));
  kernels::Compute compute(1, kernels::Precision::Exact);
  compute.run([&] { models::print_drafts(compute, model, ids, std::stoi(argv[3])); });
}
