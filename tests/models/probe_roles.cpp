// probe-roles MODEL: prints what a model's layers are, and then each tensor's role.

#include <fmt/core.h>

#include <array>

#include "models/model.h"

int main(int /*argc*/, char** argv) {
  using namespace vlm;
  constexpr std::array kMixers{"attention", "kda", "mla", "sparse-mla", "sparse-attention"};
  const models::Model model = models::load_model(argv[1]);
  for (const models::LayerSummary& layer : model.layers) {
    fmt::print("layer {} {} {}\n", kMixers.at(static_cast<std::size_t>(layer.mixer)), layer.experts,
               layer.is_mtp ? "idle" : "runs");
  }
  for (std::size_t index = 0; index < model.uses.size(); ++index) {
    const auto [role, runs] = model.uses[index];
    fmt::print("tensor {} {} {}\n", model.checkpoint.tensors()[index].name, name_of(role),
               runs ? "runs" : "idle");
  }
}
