// Uses llama.cpp's tokenizer, ggml's threads, and the stb_image that libmtmd exports.

#include <ggml-cpu.h>
#include <llama.h>
#include <stb/stb_image.h>

#include <array>
#include <string_view>

#include "neighbour.h"

namespace {

bool tokenizes() {
  llama_model_params options = llama_model_default_params();
  options.vocab_only = true;
  llama_model* model = llama_model_load_from_file(GPT2_VOCABULARY, options);
  if (model == nullptr) return false;
  constexpr std::string_view kText = "Hello world";
  std::array<llama_token, 2> ids{};
  llama_tokenize(llama_model_get_vocab(model), kText.data(), kText.size(), ids.data(), ids.size(),
                 false, false);
  llama_model_free(model);
  return ids == std::array<llama_token, 2>{15496, 995};
}

bool multiplies() {
  constexpr int kSide = 64;
  ggml_context* context = ggml_init({.mem_size = 1 << 22});
  ggml_tensor* twos = ggml_set_f32(ggml_new_tensor_2d(context, GGML_TYPE_F32, kSide, kSide), 2);
  ggml_tensor* product = ggml_mul_mat(context, twos, twos);
  ggml_cgraph* graph = ggml_new_graph(context);
  ggml_build_forward_expand(graph, product);
  ggml_graph_compute_with_ctx(context, graph, 2);
  const float last = ggml_get_f32_1d(product, kSide * kSide - 1);
  ggml_free(context);
  return last == 4 * kSide;
}

}  // namespace

bool neighbour_works(const char* picture) {
  llama_backend_init();
  int width = 0;
  int height = 0;
  return stbi_info(picture, &width, &height, nullptr) == 1 && tokenizes() && multiplies();
}
