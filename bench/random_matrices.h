#pragma once

// Seeded matrices in every form that kernels read, for benchmarks and tests.

#include "bench/random_weights.h"
#include "bench/storage.h"

namespace vlm::synthetic {

/// Makes matrices in memory that `allocate` provides.
struct MatrixMaker {
  FunctionRef<std::span<std::byte>(Index bytes)> allocate;
  std::mt19937_64& random;

  /// Its weights are about `size`.
  kernels::WeightMatrix make(Storage storage, Index rows, Index cols, float size = 1) const {
    if (storage.method() != nullptr) return make_split(*storage.method(), rows, cols, size);
    const std::span bytes = allocate(rows * stored_bytes(storage.format(), cols));
    fill_weights(storage.format(), bytes, random, size);
    return {storage.format(), bytes.data(), rows, cols};
  }

 private:
  using CodeLayout = kernels::CodeLayout;
  using CodeType = kernels::CodeType;
  using EntryType = kernels::EntryType;

  /// Floats are about `size`, and anything else is random bits.
  std::span<std::byte> entries(EntryType type, Index count, float size = 1) const {
    using enum kernels::EntryType;
    const std::span bytes = allocate(count * entry_bytes(type));
    if (type == F32 || type == F16 || type == BF16) {
      using Format = kernels::WeightFormat;
      fill_weights(type == F32   ? Format::F32
                   : type == F16 ? Format::F16
                                 : Format::BF16,
                   bytes, random, size);
    } else if (type == E8M0) {
      for (std::byte& byte : bytes) byte = random_e8m0(random, size);
    } else {
      fill_bytes(bytes, random);
    }
    // Under 2, and never zero.
    if (type == E4M3)
      for (std::byte& byte : bytes) byte = (byte & std::byte{0xBF}) | std::byte{1};
    return bytes;
  }

  void add_codes(kernels::WeightMatrix& matrix) const {
    kernels::SplitLayout& split = matrix.split;
    const Index words = ceil_div(matrix.cols * split.bits, 32);
    const auto [runs, run_bytes] =
        split.layout == CodeLayout::Words ? std::pair{words, 4 * matrix.rows}
        : split.layout == CodeLayout::Awq ? std::pair{matrix.cols, ceil_div(matrix.rows, 8) * 4}
        : split.layout == CodeLayout::SwappedPairs
            ? std::pair{Index{1}, ceil_div(matrix.rows * matrix.cols, 2)}
        : split.type == CodeType::Unsigned
            ? std::pair{matrix.rows, 4 * words}
            : std::pair{matrix.rows, ceil_div(matrix.cols * split.bits, 8)};
    split.stride = run_bytes;
    matrix.data =
        entries(split.type == CodeType::E4M3 ? EntryType::E4M3 : EntryType::I8, runs * run_bytes)
            .data();
  }

  void add_scales(const SplitMethod& method, kernels::WeightMatrix& matrix, float size) const {
    kernels::SplitLayout& split = matrix.split;
    const Index groups = ceil_div(matrix.cols, split.group_cols);
    kernels::Grid& grid =
        split.scales = {.type = method.scales, .row_stride = groups, .group_stride = 1};
    if (method.layout == CodeLayout::Words || method.layout == CodeLayout::Awq) {
      grid = {.type = method.scales, .row_stride = 1, .group_stride = matrix.rows};
    }
    if (method.trait == SplitMethod::SquareBlocks) grid.block_rows = split.group_cols;
    Index count = ceil_div(matrix.rows, grid.block_rows) * groups;
    if (split.groups_cross_rows) count = ceil_div(matrix.rows * matrix.cols, split.group_cols);
    if (method.trait == SplitMethod::OneScale) count = 1, grid.row_stride = 0;
    grid.bytes = entries(method.scales, count, size);
    if (method.scales == EntryType::E4M3) split.factor = size;
    if (method.scales == EntryType::Nested) {
      split.nested = {.values = entries(EntryType::F32, kernels::NestedScales::kValues).data(),
                      .scales = entries(EntryType::F32, ceil_div(count, 256), size).data(),
                      .offset = size / 4};
    }
    if (method.trait == SplitMethod::Biases) {
      split.biases = grid;
      split.biases.bytes =
          entries(method.scales, count, size * static_cast<float>(1 << split.bits));
    }
  }

  void add_zeros(EntryType type, kernels::WeightMatrix& matrix) const {
    kernels::SplitLayout& split = matrix.split;
    const auto words = [&](Index fields) { return ceil_div(fields * split.bits, 32); };
    Index rows = matrix.rows;
    Index groups = ceil_div(matrix.cols, split.group_cols);
    if (type == EntryType::FieldsOfGroups) groups = words(groups);
    if (type == EntryType::FieldsOfRows || type == EntryType::AwqFields) rows = words(rows);
    const bool by_groups = split.layout != CodeLayout::Rows;
    split.zeros = {entries(type, rows * groups), type, by_groups ? 1 : groups,
                   by_groups ? rows : 1};
    if (split.layout != CodeLayout::Words) return;
    // Both kinds of GPTQ v1.
    split.zero_word_addend = split.bits == 4 ? 0x11111111 : 0;
    split.zero_field_addend = split.bits == 4 ? 0 : 1;
  }

  const std::byte* shuffled_groups(Index cols, Index group_cols) const {
    std::vector<std::int32_t> groups(cols);
    for (Index col = 0; col < cols; ++col)
      groups[col] = static_cast<std::int32_t>(col / group_cols);
    std::ranges::shuffle(groups, random);
    const std::span bytes = allocate(4 * cols);
    std::ranges::copy(std::as_bytes(std::span(groups)), bytes.begin());
    return bytes.data();
  }

  kernels::WeightMatrix make_split(const SplitMethod& method, Index rows, Index cols,
                                   float size) const {
    kernels::WeightMatrix matrix{
        .format = kernels::WeightFormat::Split, .rows = rows, .cols = cols};
    kernels::SplitLayout& split =
        matrix.split = {.layout = method.layout,
                        .type = method.type,
                        .bits = method.bits,
                        .levels = kernels::kE2M1Levels,
                        .group_cols = method.group_cols > 0 ? method.group_cols : cols,
                        .groups_cross_rows = method.layout == CodeLayout::SwappedPairs};
    if (split.groups_cross_rows) {  // Like NF4's, these are no whole multiples of anything.
      std::array<float, 16> levels{};
      for (int i = 0; i < 16; ++i) levels[i] = 6 * std::sinh(static_cast<float>(i - 7) / 8);
      split.levels = kernels::Levels(levels);
    }
    const int largest_code = split.type == CodeType::E4M3    ? 1
                             : split.type == CodeType::Level ? 6
                                                             : 1 << (split.bits - 1);
    add_codes(matrix);
    add_scales(method, matrix, size / static_cast<float>(largest_code));
    if (method.zeros) add_zeros(*method.zeros, matrix);
    if (method.trait == SplitMethod::Symmetric) split.zero = static_cast<float>(largest_code);
    if (method.trait == SplitMethod::ShuffledGroups)
      split.column_groups = shuffled_groups(cols, split.group_cols);
    return matrix;
  }
};

}  // namespace vlm::synthetic
