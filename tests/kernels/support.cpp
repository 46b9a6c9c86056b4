#include "tests/kernels/support.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <cstring>

#include "bench/random_matrices.h"

namespace vlm::test {
namespace {

using kernels::CodeLayout;
using kernels::CodeType;
using kernels::EntryType;

template <class T>
T read(const std::byte* from) {
  T value{};
  std::memcpy(static_cast<void*>(&value), from, sizeof value);
  return value;
}

/// Field `index` of a stream whose words come from word(number).
unsigned field(const auto& word, Index index, int bits) {
  unsigned value = 0;
  for (Index bit = (index + 1) * bits - 1; bit >= index * bits; --bit) {
    value = 2 * value + (word(bit / 32) >> bit % 32 & 1);
  }
  return value;
}

Index awq_place(Index row) { return row / 8 * 8 + std::array{0, 4, 1, 5, 2, 6, 3, 7}.at(row % 8); }

double e4m3(unsigned byte) {
  const int exponent = static_cast<int>(byte >> 3 & 15);
  const double size =
      exponent == 0 ? std::ldexp(byte & 7, -9) : std::ldexp(8 + (byte & 7), exponent - 10);
  return byte < 128 ? size : -size;
}

double code_value(const kernels::WeightMatrix& matrix, Index row, Index col) {
  const kernels::SplitLayout& split = matrix.split;
  const auto byte = [&](Index at) { return std::to_integer<unsigned>(matrix.data[at]); };
  const auto word = [&](Index at) { return read<std::uint32_t>(matrix.data + at); };
  unsigned code = 0;
  if (split.layout == CodeLayout::Words) {
    code = field([&](Index i) { return word(i * split.stride + 4 * row); }, col, split.bits);
  } else if (split.layout == CodeLayout::Awq) {
    code = field([&](Index i) { return word(col * split.stride + 4 * i); }, awq_place(row), 4);
  } else if (split.layout == CodeLayout::SwappedPairs) {
    const Index place = row * matrix.cols + col;
    code = place % 2 == 0 ? byte(place / 2) / 16 : byte(place / 2) % 16;
  } else {
    for (Index bit = (col + 1) * split.bits - 1; bit >= col * split.bits; --bit) {
      code = 2 * code + (byte(row * split.stride + bit / 8) >> bit % 8 & 1);
    }
  }
  if (split.type == CodeType::Level) return split.levels.values.at(code);
  if (split.type == CodeType::E4M3) return e4m3(code);
  return split.type == CodeType::Signed && code >= 128 ? code - 256.0 : code;
}

double entry_value(const kernels::SplitLayout& split, const kernels::Grid& grid, Index entry) {
  const std::byte* at = &grid.bytes[entry * entry_bytes(grid.type)];
  const Index byte = std::to_integer<int>(*at);
  switch (grid.type) {
    case EntryType::F16: return static_cast<double>(read<Eigen::half>(at));
    case EntryType::BF16: return static_cast<double>(read<Eigen::bfloat16>(at));
    case EntryType::E4M3: return e4m3(byte);
    case EntryType::E8M0: return std::exp2(byte - 127);
    case EntryType::I8: return read<std::int8_t>(at);
    case EntryType::Nested:
      return read<float>(split.nested.values + 4 * byte) *
                 read<float>(split.nested.scales + entry / split.nested.block * 4) +
             split.nested.offset;
    default: return read<float>(at);
  }
}

double grid_value(const kernels::SplitLayout& split, const kernels::Grid& grid, Index row,
                  Index group) {
  if (!grid) return 0;
  const auto entry = [&](Index down, Index across) {
    return down * grid.row_stride + across * grid.group_stride;
  };
  if (!is_packed(grid.type)) return entry_value(split, grid, entry(row / grid.block_rows, group));
  const bool of_groups = grid.type == EntryType::FieldsOfGroups;
  const auto word = [&](Index i) {
    return read<std::uint32_t>(&grid.bytes[4 * (of_groups ? entry(row, i) : entry(i, group))]) +
           split.zero_word_addend;
  };
  const Index index = of_groups ? group : grid.type == EntryType::AwqFields ? awq_place(row) : row;
  return (field(word, index, split.bits) + split.zero_field_addend) % (1U << split.bits);
}

double split_weight(const kernels::WeightMatrix& matrix, Index row, Index col) {
  const kernels::SplitLayout& split = matrix.split;
  const Index group = split.column_groups != nullptr
                          ? read<std::int32_t>(split.column_groups + 4 * col)
                          : col / split.group_cols;
  const double scale =
      split.groups_cross_rows
          ? entry_value(split, split.scales, (row * matrix.cols + col) / split.group_cols)
          : grid_value(split, split.scales, row, group);
  const double zero = split.zero + grid_value(split, split.zeros, row, group);
  return (code_value(matrix, row, col) - zero) * scale * split.factor +
         grid_value(split, split.biases, row, group);
}

}  // namespace

const kernels::Isa& tested_isa() {
  const char* name = std::getenv("VLM_ISA");
  for (const kernels::Isa& isa : kernels::all_isas()) {
    if (name == nullptr || isa.name != name) continue;
    if (isa.runs_here()) return isa;
    fmt::print("Skipped: this CPU cannot run {}\n", name);
    std::exit(VLM_SKIP_STATUS);
  }
  return kernels::default_isa();
}

GuardedBytes::GuardedBytes(Index size) {
  const Index page = sysconf(_SC_PAGESIZE);
  const Index usable = round_up(size, page);
  void* start =
      mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  mapping_ = std::span(static_cast<std::byte*>(start), usable + page);
  mprotect(&mapping_[usable], page, PROT_NONE);
  bytes_ = mapping_.subspan(usable - size, size);
}

GuardedBytes::~GuardedBytes() { munmap(mapping_.data(), mapping_.size()); }

Reference to_reference(ConstRows rows) {
  return Reference::NullaryExpr(rows.rows, rows.cols,
                                [&](Index row, Index col) { return rows.row(row)[col]; });
}

bool same_bits(ConstRows a, ConstRows b) {
  bool same = a.rows == b.rows && a.cols == b.cols;
  for (Index row = 0; same && row < a.rows; ++row) {
    same = std::memcmp(a.row(row), b.row(row), a.cols * sizeof(float)) == 0;
  }
  return same;
}

RandomRows::RandomRows(Index rows, Index cols, std::mt19937_64& random, float deviation)
    : memory_(rows * cols * Index{sizeof(float)}),
      view_{reinterpret_cast<float*>(memory_.bytes().data()), rows, cols} {
  synthetic::fill_normal(view_, random, deviation);
}

RandomWeights::RandomWeights(synthetic::Storage storage, Index rows, Index cols,
                             std::mt19937_64& random, float size) {
  const auto allocate = [&](Index bytes) { return arrays_.emplace_back(bytes).bytes(); };
  matrix_ = synthetic::MatrixMaker{allocate, random}.make(storage, rows, cols, size);
}

Reference RandomWeights::reference() const {
  if (!matrix_.is_split())
    return to_reference({to_floats(matrix_).data(), matrix_.rows, matrix_.cols});
  return Reference::NullaryExpr(matrix_.rows, matrix_.cols, [&](Index row, Index col) {
    return split_weight(matrix_, row, col);
  });
}

}  // namespace vlm::test
