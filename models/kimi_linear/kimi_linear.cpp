#include "models/kimi_linear/kimi_linear.h"

#include <array>

#include "models/common/latent/decoder.h"

namespace vlm::models {
namespace {

using namespace latent;

constexpr std::array<std::string_view, 2> kArchitectures{"kimi_linear", "kimi-linear"};

constexpr Shape kShape{
    .layers = 27,
    .dense_layers = 1,
    .width = 2304,
    .hidden_width = 9216,
    .context = 1048576,
    .epsilon = 1e-5F,
    .attention = {.heads = 32,
                  .latent_size = 512,
                  .own_key_size = 128,
                  .shared_key_size = 64,
                  .value_size = 128,
                  .epsilon = kInnerEpsilon},
    .kda = KdaConfig{.heads = 32,
                     .head_size = 128,
                     .taps = 4,
                     .first_attention_layer = 4,
                     .first_listed_layer = 1},
    .experts = {.count = 256, .per_token = 8, .shared = 1, .hidden_width = 1024, .scale = 2.446F},
};

BoundDecoder bind(Binder& tensors, const DecoderLayout& layout) {
  return bind_decoder(tensors, layout, read_config(tensors, layout, kShape));
}

/// Its tokenizer names another end token than the one that closes a turn.
GenerationDefaults defaults() { return {.end_tokens = {"<|im_end|>"}}; }

}  // namespace

constinit const DecoderFamily kKimiLinear{kArchitectures, bind, defaults};

}  // namespace vlm::models
