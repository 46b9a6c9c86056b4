#include "models/common/lost_rope.h"

#include "models/common/vocabulary.h"

namespace vlm::models {

std::vector<float> lost_rope_factors(const loaders::Metadata& gguf) {
  // Of the Llamas that mark slices, 2.5 has another base and more heads.
  const bool is_minicpm_v_4_0 = gguf.find<double>("llama.rope.freq_base") == 1e4 &&
                                gguf.find<std::int64_t>("llama.attention.key_length") == 128 &&
                                gguf.find<std::int64_t>("llama.attention.head_count_kv") == 2 &&
                                has_special_token(gguf, "<slice>");
  if (!is_minicpm_v_4_0) return {};
  // From config.json of openbmb/MiniCPM-V-4, where the short and long factors are equal.
  return {0.9977997F, 1.0146583F,  1.034968F,  1.05942925F, 1.0888815F,  1.12433014F, 1.166977F,
          1.2182568F, 1.2798772F,  1.3538667F, 1.4426259F,  1.54898534F, 1.6762658F,  1.8283408F,
          2.0096956F, 2.225479F,   2.4815364F, 2.784416F,   3.1413289F,  3.5600478F,  4.0487194F,
          4.6155695F, 5.2684819F,  6.0144386F, 6.85883F,    7.8046683F,  8.8517687F,  9.996005F,
          11.228766F, 12.5367576F, 13.902258F, 15.303885F,  16.717838F,  18.119465F,  19.484965F,
          20.792957F, 22.025718F,  23.169954F, 24.217055F,  25.162893F,  26.007284F,  26.75324F,
          27.406153F, 27.973003F,  28.461675F, 28.880394F,  29.237307F,  29.540186F,  29.796244F,
          30.012027F, 30.193382F,  30.345457F, 30.4727375F, 30.579097F,  30.667856F,  30.741846F,
          30.803466F, 30.854746F,  30.897393F, 30.93284F,   30.962294F,  30.986755F,  31.007065F,
          31.023923F};
}

}  // namespace vlm::models
