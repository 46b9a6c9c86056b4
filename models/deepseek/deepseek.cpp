#include "models/deepseek/deepseek.h"

#include <array>

#include "models/common/latent/decoder.h"

namespace vlm::models {
namespace {

using namespace latent;

constexpr std::array<std::string_view, 2> kV3Architectures{"deepseek_v3", "deepseek2"};
constexpr std::array<std::string_view, 2> kV32Architectures{"deepseek_v32", "deepseek32"};

constexpr Shape kV3Shape{
    .layers = 61,
    .dense_layers = 3,
    .width = 7168,
    .hidden_width = 18432,
    .context = 4096,
    .epsilon = 1e-6F,
    .attention = {.heads = 128,
                  .query_rank = 1536,
                  .latent_size = 512,
                  .own_key_size = 128,
                  .shared_key_size = 64,
                  .value_size = 128,
                  .pairing = Rope::Pairing::Neighbours,
                  .epsilon = kInnerEpsilon},
    .experts = {.count = 256,
                .per_token = 8,
                .shared = 1,
                .hidden_width = 2048,
                .groups = 8,
                .groups_per_token = 4,
                .scale = 2.5F},
};

BoundDecoder bind_v3(Binder& tensors, const DecoderLayout& layout) {
  return bind_decoder(tensors, layout, read_config(tensors, layout, kV3Shape));
}

BoundDecoder bind_v32(Binder& tensors, const DecoderLayout& layout) {
  Shape shape = kV3Shape;
  shape.context = 163840;
  shape.indexer = IndexerConfig{
      .heads = 64, .head_size = 128, .chosen_positions = 2048, .pairing = Rope::Pairing::Halves};
  return bind_decoder(tensors, layout, read_config(tensors, layout, shape));
}

/// The makers give the prompt's layout as a Python program, so their checkpoints have no template.
GenerationDefaults v32_defaults() {
  return {.chat_template =
              "{{ bos_token }}{% for m in messages %}{% if m.role == 'user' %}"
              "<｜User｜>{{ m.content }}<｜Assistant｜>"
              "{{ '<think>' if loop.last and thinking else '</think>' }}"
              "{% else %}{{ m.content }}{{ eos_token if m.role == 'assistant' }}{% endif %}{% "
              "endfor %}"};
}

}  // namespace

constinit const DecoderFamily kDeepSeekV3{kV3Architectures, bind_v3};
constinit const DecoderFamily kDeepSeekV32{kV32Architectures, bind_v32, v32_defaults};

}  // namespace vlm::models
