// Operands of f32 and bf16 products.

#include "kernels/formats/stage.h"
#include "kernels/matmul/packing.h"

namespace vlm::kernels::VLM_ISA {

Strip next_part(const Strip& strip, Index first) {
  Strip part = strip;
  part.col += first;
  part.cols = min(kLongestStep, strip.cols - first);
  part.data += first / kLongestStep * strip.part_bytes;
  const bool is_last = first + part.cols == strip.cols;
  if (lies_by_columns(*strip.matrix)) {
    // The strip below shares this one's lines or has the next, in either case without a gap.
    const std::byte* next = is_last ? strip.data + kCacheLine : part.data + strip.part_bytes;
    for (Index offset = 0; offset < strip.part_bytes; offset += strip.stride) {
      prefetch(next + offset);
      prefetch(next + offset + 4 * kLanes - 1);
    }
    return part;
  }
  const std::byte* next =
      is_last ? strip.data + kLanes * strip.stride : part.data + strip.part_bytes;
  for (Index offset = 0; offset < strip.part_bytes + kCacheLine; offset += kCacheLine) {
    unroll<kLanes>([&](auto row) VLM_LAMBDA { prefetch(next + row * strip.stride + offset); });
  }
  return part;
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
    VLM_BASE_ISA::to_columns(part, scratch);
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
