#include "models/glm5/glm5.h"

#include <array>

#include "models/common/latent/decoder.h"

namespace vlm::models {
namespace {

using namespace latent;

constexpr std::array<std::string_view, 4> kFlashArchitectures{"glm5_next", "glm5_next_text",
                                                              "glm5-next", "glm5next"};
constexpr std::array<std::string_view, 2> kArchitectures{"glm_moe_dsa", "glm-dsa"};

constexpr Shape kFlashShape{
    .layers = 45,
    .dense_layers = 3,
    .width = 4096,
    .hidden_width = 12288,
    .context = 1048576,
    .epsilon = 1e-5F,
    .swiglu_limit = 10.0F,
    .attention = {.heads = 64,
                  .query_rank = 1536,
                  .latent_size = 512,
                  .own_key_size = 256,
                  .value_size = 256},
    .indexer =
        IndexerConfig{.heads = 32, .head_size = 128, .chosen_positions = 2048, .pool_size = 16},
    .kda = KdaConfig{.heads = 64,
                     .head_size = 128,
                     .taps = 4,
                     .lower_bound = -5.0F,
                     .first_attention_layer = 3},
    .experts = {.count = 288, .per_token = 8, .shared = 1, .hidden_width = 2048, .scale = 2.5F},
    .streams = StreamsConfig{.count = 4, .sinkhorn_iterations = 20, .epsilon = 1e-6F},
};

constexpr Shape kShape{
    .layers = 78,
    .dense_layers = 3,
    .width = 6144,
    .hidden_width = 12288,
    .context = 202752,
    .epsilon = 1e-5F,
    .attention = {.heads = 64,
                  .query_rank = 2048,
                  .latent_size = 512,
                  .own_key_size = 192,
                  .shared_key_size = 64,
                  .value_size = 256,
                  .pairing = Rope::Pairing::Neighbours,
                  .epsilon = kInnerEpsilon},
    .indexer = IndexerConfig{.heads = 32,
                             .head_size = 128,
                             .chosen_positions = 2048,
                             .pairing = Rope::Pairing::Neighbours},
    .experts = {.count = 256, .per_token = 8, .shared = 1, .hidden_width = 2048, .scale = 2.5F},
};

BoundDecoder bind_flash(Binder& tensors, const DecoderLayout& layout) {
  return bind_decoder(tensors, layout, read_config(tensors, layout, kFlashShape));
}

BoundDecoder bind(Binder& tensors, const DecoderLayout& layout) {
  Config config = read_config(tensors, layout, kShape);
  // GLM-5.2 was the first to share indexers. Its early GGUFs show that only by their context.
  constexpr Index kGlm52Context = 1048576;
  if (tensors.is_gguf() && config.context >= kGlm52Context &&
      !layout.config.contains("glm-dsa.attention.indexer.types")) {
    share_selections(config, 3, 4);
  }
  return bind_decoder(tensors, layout, config);
}

/// No token closes a turn, so an answer ends where the next one would start.
GenerationDefaults defaults() {
  return {.end_tokens = {"<|endoftext|>", "<|user|>", "<|observation|>"}};
}

}  // namespace

constinit const DecoderFamily kGlm5Flash{kFlashArchitectures, bind_flash, defaults};
constinit const DecoderFamily kGlm5{kArchitectures, bind, defaults};

}  // namespace vlm::models
