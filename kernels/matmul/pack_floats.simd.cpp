// Operands of f32 and bf16 products.

#include "kernels/formats/decoders.h"
#include "kernels/matmul/packing.h"

namespace vlm::kernels::VLM_ISA {
namespace {

template <WeightFormat Format>
void decode_format(const Strip& strip, float* columns) {
  Blocks blocks{strip.data, strip.stride};
  for (Index steps = strip.cols / kStepWeights<Format>; steps > 0; --steps) {
    Decoder<Format>::decode(blocks, [&](int first, const auto& group) VLM_LAMBDA {
      unroll<group.kSize>(
          [&](auto i) VLM_LAMBDA { store(columns + Index{first + i} * kLanes, group.value(i)); });
    });
    blocks.data += kStepBytes<Format>;
    columns += kStepWeights<Format> * kLanes;
  }
}

}  // namespace

void decode_strip(const Strip& strip, float* columns) {
  with_format(strip.format, [&](auto format) { decode_format<format>(strip, columns); });
}

template <class Products>
void Packing<Products>::pack_row(const float* values, Index size, std::uint32_t* words,
                                 RowScale* /*scale*/) {
  for (Index first = 0; first < round_up(size, kDepthStep); first += Products::kDepth * kLanes) {
    store(words + first / Products::kDepth, Products::pack_row([&](int v) VLM_LAMBDA {
            return load_padded(values, first + Index{v} * kLanes, size);
          }));
  }
}

template <class Products>
void Packing<Products>::pack_strip(const Strip& strip, std::uint32_t* panel, float* scratch) {
  for (Index first = 0; first < strip.cols; first += kLongestStep) {
    const Strip part = slice_strip(strip, first, kLongestStep);
    decode_strip(part, scratch);
    for (Index col = 0; col < part.cols; col += Products::kDepth) {
      panel += kPanelCols;
      store(panel, Products::pack_columns(
                       [&](int i) VLM_LAMBDA { return load(scratch + (col + i) * kLanes); }));
    }
  }
}

template struct Packing<F32Products>;
#if defined(VLM_HAS_BF16)
template struct Packing<Bf16Products>;
#endif

}  // namespace vlm::kernels::VLM_ISA
