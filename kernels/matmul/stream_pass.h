#pragma once

#include "kernels/formats/stage.h"
#include "kernels/matmul/kernels.h"

namespace vlm::kernels::VLM_ISA {

/// `total` plus a group's product with the activations from `place` of a block, given their codes'.
template <int Bits, int Size>
VLM_INLINE F32 add_product(F32 total, const Codes<Bits, Size>& group, I32 product,
                           const Int8Block& block, unsigned place) {
  const float sum = Size == kBlockSize ? block.sum : block.half_sums[place / Size];
  return fma(convert<F32>(product), group.scale * block.scale,
             fma(group.offset, splat(sum), total));
}

/// The products of up to `Rows` rows with groups of a strip's weights, added up in registers.
template <int Rows>
class Pass {
 public:
  /// Starts at column `col`, with what `sums` holds unless that is 0.
  VLM_INLINE Pass(const BlockedRows& input, float* sums, Index col)
      : input_(input),
        sums_(sums),
        wanted_(~std::uint64_t{0} >> 8 * (8 - input.rows)),
        start_(col / kBlockSize * input.stride) {
    if (col == 0) unroll<Rows>([&](auto row) VLM_LAMBDA { store(sums + row * kLanes, F32{}); });
  }

  /// Each add() takes a group that lies `first` columns on from where this has come to.
  VLM_INLINE void advance(Index cols) { start_ += cols / kBlockSize * input_.stride; }

  template <int Bits, int Size>
  VLM_INLINE void add(unsigned first, const Codes<Bits, Size>& group) {
    constexpr int kTogether = Rows < kRegisters / 8 ? Rows : kRegisters / 8;
    const Int8Rows input = input_.codes + block_at(first);
    const unsigned place = first % kBlockSize;
    unroll<Rows / kTogether>([&](auto batch) VLM_LAMBDA {
      const Int8Block* blocks = input.blocks + batch * kTogether;
      const auto products = dot_codes<Bits, kTogether>(
          group.words, [&](int row) VLM_LAMBDA { return &blocks[row].codes[place]; });
      unroll<kTogether>([&](auto row) VLM_LAMBDA {
        F32& total = totals_[batch * kTogether + row];
        total = add_product(total, group, products[row], blocks[row], place);
        pin(total);
      });
    });
    add_remainders(group, input, place);
  }

  template <int Size>
  VLM_INLINE void add(unsigned first, const LevelCodes<Size>& group) {
    const Levels& levels = *group.levels;
    const auto add_steps = [&](const auto& table, Codes<6, Size> codes) VLM_LAMBDA {
      const U32 runs = splat_run(table.data());
      unroll<Size / 4>([&](auto i)
                           VLM_LAMBDA { codes.words[i] = look_up_bytes(runs, group.words[i]); });
      add(first, codes);
    };
    add_steps(levels.coarse,
              centred_codes<6, Size>(group.scale * (levels.step * Levels::kCoarseSteps),
                                     Levels::kCoarseZero));
    if (levels.any_fine) add_steps(levels.fine, Codes<6, Size>{.scale = group.scale * levels.step});
  }

  VLM_INLINE void add(unsigned first, const Floats& group) { add_floats(totals_, first, group); }

  VLM_INLINE void add(unsigned first, const E4M3Codes& group) {
    Totals fractions{};
    unroll<E4M3Codes::kSize / Floats::kSize>([&](auto run) VLM_LAMBDA {
      Floats floats;
      unroll<Floats::kSize>(
          [&](auto i) VLM_LAMBDA { floats.values[i] = group.fraction(run * Floats::kSize + i); });
      add_floats(fractions, first + run * Floats::kSize, floats);
    });
    const F32 scale = group.scale * kE4M3Factor;
    unroll<Rows>([&](auto row)
                     VLM_LAMBDA { totals_[row] = fma(fractions[row], scale, totals_[row]); });
  }

  /// Moves the totals into `sums`. Where this is called affects their rounding.
  VLM_INLINE void flush() {
    unroll<Rows>([&](auto row) VLM_LAMBDA {
      store(sums_ + row * kLanes, load(sums_ + row * kLanes) + totals_[row]);
      totals_[row] = F32{};
    });
  }

 private:
  using Totals = std::array<F32, Rows>;

  VLM_INLINE Index block_at(unsigned first) const {
    return start_ + first / kBlockSize * input_.stride;
  }

  /// Every strip takes the same branches here, so they are soon predicted.
  template <int Bits, int Size>
  VLM_INLINE void add_remainders(const Codes<Bits, Size>& group, Int8Rows input,
                                 unsigned place) const {
    for (auto rows = load<std::uint64_t>(input.has_remainder) & wanted_; rows != 0;
         rows &= rows - 1) {
      const Index row = __builtin_ctzll(rows) / 8;
      const Int8Block& block = input.remainders[row];
      const I32 product =
          dot_codes<Bits, 1>(group.words, [&](int) VLM_LAMBDA { return &block.codes[place]; })[0];
      store(sums_ + row * kLanes,
            add_product(load(sums_ + row * kLanes), group, product, block, place));
    }
  }

  VLM_INLINE void add_floats(Totals& totals, unsigned first, const Floats& group) const {
    const FloatBlock* blocks = input_.floats + block_at(first);
    // A short chain of its own for each group, so that groups overlap even when there is one row.
    Totals sums;
    unroll<Floats::kSize * Rows>([&](auto step) VLM_LAMBDA {
      const F32 weights = group.values[step / Rows];
      const F32 x = splat(blocks[step % Rows].values[first % kBlockSize + step / Rows]);
      sums[step % Rows] = step < Rows ? weights * x : fma(weights, x, sums[step % Rows]);
    });
    unroll<Rows>([&](auto row) VLM_LAMBDA {
      totals[row] += sums[row];
      pin(totals[row]);
    });
  }

  BlockedRows input_;
  float* sums_;
  std::uint64_t wanted_;  ///< A byte of ones for each of the input's rows.
  Index start_;           ///< The first row's block at the current column.
  Totals totals_{};
};

/// The formats up to this one are in most files, and are always decoded in the product's own loop.
inline constexpr WeightFormat kLastCommonFormat = WeightFormat::Q6_K;

/// For one row, these decode some other formats in the product's own loop too, with the same
/// results as through a Stage. They return false if the strip's is not among them.
bool multiply_row_by_blocks(const Strip& strip, const BlockedRows& input, Ahead& ahead,
                            float* sums);
bool multiply_row_by_fields(const Strip& strip, const BlockedRows& input, Ahead& ahead,
                            float* sums);

void multiply_awq_strips(const Strip& first, const BlockedRows& input, Ahead& ahead, float* sums,
                         Index sum_count);

}  // namespace vlm::kernels::VLM_ISA
