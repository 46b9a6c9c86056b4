#include <algorithm>

#include "kernels/matmul/schedules.h"

namespace vlm::kernels {
namespace {

constexpr Index kWordBytes = sizeof(std::uint32_t);

/// How operands of one depth are cut into stretches and packed.
class Packer {
 public:
  Packer(const KernelTable& table, Arithmetic arithmetic, Index depth)
      : kernels_(table.panel.arithmetic[static_cast<int>(arithmetic)]),
        lanes_(table.lanes),
        panel_cols_(table.panel.panel_cols),
        depth_(depth) {
    const Index longest = arithmetic == Arithmetic::Int8 ? kLongestStretch : kLongestStretch / 2;
    stretch_ = round_up(ceil_div(depth, ceil_div(depth, longest)), kLongestStep);
  }

  const ArithmeticKernels& kernels() const { return kernels_; }
  Index stretches() const { return ceil_div(depth_, stretch_); }
  Index start(Index stretch) const { return std::min(depth_, stretch * stretch_); }
  Index size(Index stretch) const { return start(stretch + 1) - start(stretch); }

  /// The words of one row, in a stretch and before it.
  Index words(Index stretch) const { return to_words(size(stretch)); }
  Index words_before(Index stretch) const { return to_words(start(stretch)); }

  /// The words of a panel before a stretch, scales included.
  Index panel_words_before(Index stretch) const {
    return (words_before(stretch) + stretch) * panel_cols_;
  }
  Index panel_words() const { return panel_words_before(stretches()); }

  Index scratch_bytes() const { return 2 * edge_bytes(lanes_, stretch_); }

  /// Packs a stretch of the panel whose first column is weight row `row`.
  void pack(const WeightMatrix& weights, Index row, Index stretch, std::uint32_t* panel,
            std::byte* scratch) const {
    std::byte* edge = scratch + scratch_bytes() / 2;
    for (Index col = 0; col < panel_cols_; col += lanes_) {
      kernels_.pack_strip(read_strip(weights, lanes_, row + col, start(stretch), stretch_, edge),
                          panel + col, reinterpret_cast<float*>(scratch));
    }
  }

 private:
  Index to_words(Index values) const {
    return round_up(values, kernels_.depth_step) / kernels_.values_per_word;
  }

  const ArithmeticKernels& kernels_;
  Index lanes_;
  Index panel_cols_;
  Index depth_;
  Index stretch_;
};

/// Packed activations: every row's first stretch, then every row's second, and so on.
struct PackedRows {
  const Packer& packer;
  Index rows;
  std::byte* memory;

  static Index bytes(const Packer& packer, Index rows) {
    return rows * (packer.words_before(packer.stretches()) * kWordBytes +
                   packer.stretches() * Index{sizeof(RowScale)});
  }
  std::uint32_t* words(Index stretch, Index row) const {
    return reinterpret_cast<std::uint32_t*>(memory) + packer.words_before(stretch) * rows +
           row * packer.words(stretch);
  }
  RowScale* scale(Index stretch, Index row) const {
    return reinterpret_cast<RowScale*>(words(packer.stretches(), 0)) + stretch * rows + row;
  }
};

/// The rows that one piece takes.
Index piece_rows(Compute& compute, Index rows, Index panels, bool packed) {
  // A piece that unpacks its panel should reuse it all it can, so rows are cut only as far as is
  // needed to keep every thread busy.
  constexpr Index kPiecesPerThread = 8;
  const Index for_threads = ceil_div(kPiecesPerThread * compute.threads(), panels);
  const Index cuts = packed
                         ? std::max(for_threads, ceil_div(rows, compute.tuning().packed_piece_rows))
                         : std::min(for_threads, ceil_div(rows, Index{4} * kManyRows));
  return ceil_div(rows, cuts);
}

}  // namespace

Buffer<std::uint32_t> pack_panels(Compute& compute, const WeightMatrix& weights,
                                  Arithmetic arithmetic) {
  const Packer packer(compute.table(), arithmetic, weights.cols);
  const Index panel_cols = compute.table().panel.panel_cols;
  const Index panels = ceil_div(weights.rows, panel_cols);
  Buffer<std::uint32_t> packed(panels * packer.panel_words());
  const Scratch scratch = compute.scratch(0, packer.scratch_bytes());
  compute.parallel_for("pack weights", panels, [&](Index panel, int worker) {
    for (Index stretch = 0; stretch < packer.stretches(); ++stretch) {
      packer.pack(weights, panel * panel_cols, stretch,
                  packed.data() + panel * packer.panel_words() + packer.panel_words_before(stretch),
                  scratch.of_worker(worker));
    }
  });
  return packed;
}

void multiply_by_panels(Compute& compute, const ProductInput& input,
                        std::span<const Product> products, const Demand& demand,
                        Arithmetic arithmetic) {
  const Packer packer(compute.table(), arithmetic, input.cols());
  const Index panel_cols = compute.table().panel.panel_cols;
  const auto panels = bands_of(products, panel_cols);
  const bool packed = products.front().linear.packed_for().has_value();
  const Index most_rows = round_up(piece_rows(compute, demand.most_rows, panels.size(), packed),
                                   packer.kernels().tile_rows);

  const Index sum_count = most_rows * panel_cols;
  const Index stretch_words = packer.panel_words_before(1);
  const Scratch scratch =
      compute.scratch(PackedRows::bytes(packer, input.rows() + packer.kernels().tile_rows),
                      (2 * sum_count + stretch_words) * kWordBytes + packer.scratch_bytes());
  const PackedRows rows{packer, input.rows(), scratch.shared};
  compute.for_each_row("pack rows", input.rows(), input.cols(), [&](Index row, int worker) {
    auto* spare = reinterpret_cast<float*>(scratch.of_worker(worker));
    for (Index stretch = 0; stretch < packer.stretches(); ++stretch) {
      const Index size = packer.size(stretch);
      packer.kernels().pack_row(input.read(row, packer.start(stretch), size, spare), size,
                                rows.words(stretch, row), rows.scale(stretch, row));
    }
  });

  constexpr std::array kNames{"f32 panels", "bf16 panels", "int8 panels"};
  const Index pieces = ceil_div(demand.most_rows, most_rows) * panels.size();
  compute.parallel_for(kNames[static_cast<int>(arithmetic)], pieces, [&](Index piece, int worker) {
    const Index row = piece / panels.size() * most_rows;
    const auto band = panels[piece % panels.size()];
    const Product& product = band.job;
    const Index row_count = std::min(most_rows, product.output.rows - row);
    if (row_count <= 0) return;
    const Index col = band.index * panel_cols;
    auto* sums = reinterpret_cast<float*>(scratch.of_worker(worker));
    float* gate_sums = sums + sum_count;
    auto* unpacked = reinterpret_cast<std::uint32_t*>(gate_sums + sum_count);

    const auto multiply_panel = [&](const Linear& linear, float* result, const Epilogue* epilogue) {
      for (Index stretch = 0; stretch < packer.stretches(); ++stretch) {
        PanelProduct part{.rows = rows.words(stretch, product.first_row + row),
                          .row_scales = rows.scale(stretch, product.first_row + row),
                          .row_count = row_count,
                          .words = packer.words(stretch),
                          .panel = unpacked,
                          .sums = result,
                          .add_to_sums = stretch > 0,
                          .epilogue = stretch + 1 == packer.stretches() ? epilogue : nullptr};
        if (packed) {
          part.panel = linear.panels() + col / panel_cols * packer.panel_words() +
                       packer.panel_words_before(stretch);
          part.ahead =
              reinterpret_cast<const std::byte*>(part.panel + (part.words + 1) * panel_cols);
          part.ahead_bytes = stretch_words * kWordBytes;
        } else {
          const WeightMatrix& weights = linear.weights(input.is_reordered());
          packer.pack(weights, col, stretch, unpacked,
                      reinterpret_cast<std::byte*>(unpacked + stretch_words));
          // Each stretch fetches its share of the next panel's stored weights.
          const std::span next = codes_of_rows(weights, col + panel_cols, panel_cols);
          part.ahead_bytes = std::ssize(next) / packer.stretches();
          part.ahead = next.data() + stretch * part.ahead_bytes;
        }
        packer.kernels().multiply(part);
      }
    };
    if (product.gate != nullptr) multiply_panel(*product.gate, gate_sums, nullptr);
    const Epilogue epilogue = product.epilogue(row, row_count, col, panel_cols, gate_sums);
    multiply_panel(product.linear, sums, &epilogue);
  });
}

}  // namespace vlm::kernels
