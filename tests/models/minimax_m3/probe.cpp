// probe-minimax plan MODEL [WIDTH HEIGHT]...
//   Prints a line for each size: what it is resized to, and its tokens.
// probe-minimax stream MODEL
//   Runs a prompt and some single tokens with the experts in memory, and again with no room for
//   any. Prints whether every logit was the same, and how many experts each run read from disk.

#include <iostream>
#include <numeric>

#include "models/minimax_m3/minimax_m3.h"

namespace vlm {
namespace {

void plan(std::span<const std::string> arguments) {
  const models::Model model = models::load_model(arguments[0]);
  for (auto sizes = arguments.subspan(1); sizes.size() >= 2; sizes = sizes.subspan(2)) {
    const auto [size, tokens] =
        model.vision->plan(std::stol(sizes[0]), std::stol(sizes[1]), {}, 0).views.front();
    std::cout << size.width << ' ' << size.height << ' ' << tokens << '\n';
  }
}

struct Run {
  std::vector<float> logits;
  Index reads = 0;
};

Run run(const loaders::Checkpoint& checkpoint, Index other_bytes) {
  models::Binder tensors(checkpoint);
  const loaders::Metadata& config = checkpoint.metadata();
  const models::DecoderLayout layout =
      tensors.is_gguf() ? models::DecoderLayout{"minimax-m3", config}
                        : models::DecoderLayout{"", config.get<loaders::Metadata>("text_config"),
                                                "language_model.model", "language_model.lm_head"};
  models::BoundDecoder bound = models::kMiniMaxM3.bind(tensors, layout);
  bound.experts->keep_resident(other_bytes);
  models::Decoder decoder(std::move(bound.weights));
  models::Sequence sequence = decoder.new_sequence(kernels::CacheFormat::F16);
  std::vector<TokenId> ids(100);
  std::iota(ids.begin(), ids.end(), 0);

  Run result;
  kernels::Compute compute(2, kernels::Precision::Fast);
  compute.run([&] {
    for (Index rows = 80; sequence.length() < std::ssize(ids); rows = 1) {
      const models::Span span{.sequence = &sequence,
                              .ids = std::span(ids).subspan(sequence.length(), rows),
                              .logit_rows = 1};
      const Rows logits = decoder.forward(
          compute, {&span, 1}, rows > 1 ? kernels::RowMode::Many : kernels::RowMode::Few);
      result.logits.insert(result.logits.end(), logits.data, logits.data + logits.cols);
    }
  });
  result.reads = bound.experts->statistics().reads;
  return result;
}

void stream(const std::string& path) {
  const loaders::Checkpoint checkpoint(path);
  const Run held = run(checkpoint, 0);
  const Run streamed = run(checkpoint, available_memory());
  std::cout << (held.logits == streamed.logits ? "same " : "different ") << held.reads << ' '
            << streamed.reads << '\n';
}

}  // namespace
}  // namespace vlm

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() < 2) throw std::invalid_argument("too few arguments");
  if (arguments[0] == "plan") {
    vlm::plan(std::span(arguments).subspan(1));
  } else {
    vlm::stream(arguments[1]);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
