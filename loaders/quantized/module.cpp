#include "loaders/quantized/module.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <utility>

#include "loaders/text.h"

namespace vlm::loaders {
namespace {

class SplitAssembly final : public Assembly {
 public:
  SplitAssembly(Module module, Index bytes) : module_(std::move(module)), bytes_(bytes) {}

  std::string type_name() const override { return module_.type_name; }
  Index stored_bytes() const override { return bytes_; }

  kernels::WeightMatrix matrix(Index index) const override {
    kernels::WeightMatrix matrix{.format = kernels::WeightFormat::Split,
                                 .data = share(module_.codes, index).data(),
                                 .rows = module_.shape.end()[-2],
                                 .cols = module_.shape.back(),
                                 .mapped = true,
                                 .split = module_.layout};
    for (kernels::Grid* grid : {&matrix.split.scales, &matrix.split.zeros, &matrix.split.biases}) {
      grid->bytes = share(grid->bytes, index);
    }
    if (module_.complete) module_.complete(matrix.split, index);
    return matrix;
  }

 private:
  std::span<const std::byte> share(std::span<const std::byte> whole, Index index) const {
    const std::size_t size = whole.size() / stack_size(module_.shape);
    return whole.subspan(index * size, size);
  }

  Module module_;
  Index bytes_;
};

}  // namespace

Tensor make_tensor(const Parts& parts, Module module) {
  Tensor tensor{std::string(parts.prefix()) + module.leaf, kernels::WeightFormat::Split,
                module.shape};
  tensor.assembly = std::make_shared<SplitAssembly>(std::move(module), parts.bytes());
  return tensor;
}

std::vector<Index> stack_of(const StoredTensor& part, Index rows, Index cols) {
  if (part.shape.size() > 2) return {part.shape.front(), rows, cols};
  return {rows, cols};
}

Index stack_size(std::span<const Index> shape) { return shape.size() > 2 ? shape.front() : 1; }

kernels::SplitLayout float_layout(const Scheme& scheme, Index cols) {
  return {.type = scheme.bits == 8 ? kernels::CodeType::E4M3 : kernels::CodeType::Level,
          .bits = scheme.bits,
          .stride = cols * scheme.bits / 8,
          .levels = kernels::kE2M1Levels,
          .group_cols = scheme.group_cols(cols)};
}

void set_scales(Module& module, const Parts& parts, const StoredTensor& scales,
                std::span<const Scheme> schemes) {
  const Index matrices = stack_size(module.shape);
  const Index rows = module.shape.end()[-2];
  const Index cols = module.shape.back();
  const auto try_blocks = [&](Index block_rows, Index block_cols) {
    std::vector<Index> grid = module.shape;
    grid.end()[-2] = ceil_div(rows, block_rows);
    grid.back() = ceil_div(cols, block_cols);
    if (scales.shape != grid) return false;
    module.layout.group_cols = block_cols;
    module.layout.scales = scale_grid(scales, grid.back(), 1);
    module.layout.scales.block_rows = block_rows;
    return true;
  };
  for (const Scheme& scheme : schemes) {
    if (try_blocks(scheme.block_rows, scheme.group_cols(cols))) return;
  }
  // MXFP8 is mixed into checkpoints of other schemes, and its exponents show it.
  if (!scales.is_float() && try_blocks(1, 32)) return;

  const bool has_one = scales.count() == matrices;
  const bool is_grid =
      scales.shape.size() == module.shape.size() &&
      (scales.shape.back() > 1 || std::ranges::count(schemes, kWholeRow, &Scheme::group_size) == 0);
  if (is_grid || (!has_one && scales.count() != matrices * rows)) parts.fail_misfit(scales);
  module.layout.group_cols = cols;
  module.layout.scales = scale_grid(scales, has_one ? 0 : 1, 0);
}

const StoredTensor* take_zero_points(Parts& parts, const QuantizationConfig& config, Dtypes types) {
  constexpr std::string_view kLeaf = "weight_zero_point";
  if (std::ranges::any_of(config.schemes, &Scheme::symmetric)) {
    return parts.take_if_present(kLeaf, types);
  }
  return &parts.take(kLeaf, types);
}

void set_byte_zeros(Module& module, const Parts& parts, const StoredTensor& zeros,
                    const StoredTensor& scales) {
  parts.require_count(zeros, scales.count());
  module.layout.zeros = module.layout.scales;
  module.layout.zeros.bytes = zeros.bytes;
  module.layout.zeros.type = kernels::EntryType::I8;
}

void set_global_scale(Module& module, const Parts& parts, const StoredTensor& scales,
                      float (*derive)(float)) {
  const bool is_shared = scales.count() == 1;
  if (!is_shared) parts.require_count(scales, stack_size(module.shape));
  module.complete = [name = std::string(parts.module()), bytes = scales.bytes, is_shared, derive](
                        kernels::SplitLayout& layout, Index index) {
    layout.factor = derive(read_entry<float>(bytes, is_shared ? 0 : index));
    if (!std::isfinite(layout.factor)) fail_values(name, "has an impossible global scale");
  };
}

void set_column_groups(kernels::SplitLayout& layout, std::span<const std::byte> groups,
                       std::string_view module) {
  const auto cols = static_cast<Index>(groups.size() / sizeof(std::int32_t));
  std::vector<Index> room(ceil_div(cols, layout.group_cols), layout.group_cols);
  room.back() = cols - (std::ssize(room) - 1) * layout.group_cols;
  bool in_order = true;
  for (Index col = 0; col < cols; ++col) {
    const Index group = read_entry<std::int32_t>(groups, col);
    if (group < 0 || group >= std::ssize(room) || room[group]-- == 0) {
      fail_values(module, "has a g_idx that does not match its group size");
    }
    in_order = in_order && col >= group * layout.group_cols;
  }
  if (!in_order) layout.column_groups = groups.data();
}

void fail_values(std::string_view module, std::string_view what) {
  fail(ErrorCode::BadModel, "the quantized module {} {}; use a sound copy of the model",
       quote(module), what);
}

}  // namespace vlm::loaders
