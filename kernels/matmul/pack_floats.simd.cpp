// Operands of f32 and bf16 products.

#include "kernels/formats/decoders.h"
#include "kernels/matmul/packing.h"

namespace vlm::kernels::VLM_ISA {

void decode_strip(const Strip& strip, float* columns) {
  with_format(strip.format, [&](auto format) {
    for_each_group<format>(
        strip, [columns]<class Group>(Index first, const Group& group) VLM_LAMBDA {
          unroll<Group::kSize>(
              [&](auto i) VLM_LAMBDA { store(columns + (first + i) * kLanes, group.value(i)); });
        });
  });
}

Strip next_part(const Strip& strip, Index first) {
  const Index cols = min(kLongestStep, strip.cols - first);
  const Index bytes = stored_bytes(strip.format, kLongestStep);
  const std::byte* part = strip.data + first / kLongestStep * bytes;
  const std::byte* next =
      first + cols < strip.cols ? part + bytes : strip.data + kLanes * strip.stride;
  for (Index offset = 0; offset < bytes + kCacheLine; offset += kCacheLine) {
    unroll<kLanes>([&](auto row) VLM_LAMBDA { prefetch(next + row * strip.stride + offset); });
  }
  return {strip.format, part, strip.stride, cols};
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
    const Strip part = next_part(strip, first);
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
