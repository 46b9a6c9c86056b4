#include "models/layers/common.h"

#include "kernels/elementwise/kernels.h"

namespace vlm::models {

void normalize(kernels::Compute& compute, const RmsNormWeights& norm, ConstRows input,
               Rows output) {
  compute.for_each_row("rms norm", input.rows, input.cols, [&](Index row, int /*worker*/) {
    compute.table().elementwise.rms_norm(input.row(row), input.cols, norm.gain.data(), norm.epsilon,
                                         output.row(row));
  });
}

void normalize(kernels::Compute& compute, const LayerNormWeights& norm, ConstRows input,
               Rows output) {
  compute.for_each_row("layer norm", input.rows, input.cols, [&](Index row, int /*worker*/) {
    compute.table().elementwise.layer_norm(input.row(row), input.cols, norm.gain.data(),
                                           norm.bias.data(), norm.epsilon, output.row(row));
  });
}

kernels::KeyValuePages view_pages(const kernels::Compute& compute, Index heads, Index head_size,
                                  kernels::Arithmetic scores) {
  using kernels::Encoding;
  const kernels::AttentionKernels& kernels = compute.table().attention;
  const bool fast = compute.precision() == kernels::Precision::Fast;
  const Encoding values = fast && kernels.has_bf16 ? Encoding::Bf16 : Encoding::F32;
  const Encoding keys = fast && scores == kernels::Arithmetic::Int8 ? Encoding::Int8Quads : values;
  return {kernels::make_page_layout(head_size, keys, values, false, kernels.key_word_step), heads};
}

}  // namespace vlm::models
