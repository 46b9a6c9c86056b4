// Reads the scales and zero points of a strip's rows, each row's into its lane.

#include "kernels/formats/stage.h"

namespace vlm::kernels::VLM_ISA {
namespace {

/// A strip's rows, as grids count them. Lanes past the matrix's last row repeat it.
struct Lanes {
  explicit Lanes(const Strip& strip)
      : last(strip.matrix->first_row + min(strip.row + kLanes, strip.matrix->rows) - 1),
        first(min(strip.matrix->first_row + strip.row, last)) {}

  U32 rows() const {
    return min(as<U32>(lane_numbers()) + static_cast<std::uint32_t>(first),
               U32{} + static_cast<std::uint32_t>(last));
  }

  Index last;
  Index first;
};

/// Spares the division for the usual divisors.
VLM_INLINE Index quotient(Index value, Index divisor) {
  if ((divisor & (divisor - 1)) == 0) return value >> __builtin_ctzll(divisor);
  return value < divisor ? 0 : value / divisor;
}

/// Some consecutive groups.
struct Groups {
  Index first;
  Index count;
};

/// A vector for each of them.
template <class Vector>
using ForGroups = std::array<Vector, kMostScales>;

/// Here and below, an entry is in the lowest bits of its lane, with anything above it.
[[gnu::noinline]] U32 gather_entries(const Grid& grid, U32 places) {
  U32 entries{};
  with_one_of<1, 2, 4>(entry_bytes(grid.type), [&](auto size) VLM_LAMBDA {
    for (int lane = 0; lane < kLanes; ++lane) {
      std::uint32_t entry = 0;
      std::memcpy(&entry, grid.bytes.data() + Index{size} * places[lane], size);
      entries[lane] = entry;
    }
  });
  return entries;
}

VLM_INLINE U32 places_of(const Grid& grid, const Lanes& lanes, Index group) {
  U32 blocks = lanes.rows();
  if (grid.block_rows > 1) blocks /= static_cast<std::uint32_t>(grid.block_rows);
  return blocks * static_cast<std::uint32_t>(grid.row_stride) +
         static_cast<std::uint32_t>(group * grid.group_stride);
}

template <int Size>
[[gnu::noinline]] void read_entries(const Grid& grid, const Lanes& lanes, Groups groups,
                                    U32* entries) {
  using Entry = std::conditional_t<Size == 4, std::uint32_t,
                                   std::conditional_t<Size == 2, std::uint16_t, std::uint8_t>>;
  constexpr Index kSize = Size;
  const Index block = quotient(lanes.first, grid.block_rows);
  const Index stride = grid.row_stride * kSize;
  const Index step = grid.group_stride * kSize;
  const Index start = block * stride + groups.first * step;
  const std::byte* first = grid.bytes.data() + start;
  const bool own_rows = grid.block_rows == 1 && lanes.last - lanes.first == kLanes - 1;
  if (stride == 0 || lanes.last < (block + 1) * grid.block_rows) {
    for (Index i = 0; i < groups.count; ++i) entries[i] = U32{} + load<Entry>(first + i * step);
  } else if (own_rows && stride == kSize) {
    using Narrow = std::conditional_t<kSize == 4, U32, std::conditional_t<kSize == 2, U16, I8>>;
    for (Index i = 0; i < groups.count; ++i) {
      prefetch(first + (groups.count + i) * step);
      entries[i] = convert<U32>(load<Narrow>(first + i * step));
    }
  } else if (own_rows && step == kSize &&
             start + (kLanes - 1) * stride + groups.count * kSize + 16 <= std::ssize(grid.bytes)) {
    // The next strip's entries are one run of memory, and this is our share of it.
    const std::byte* ahead = first + kLanes * stride + (kLanes - 1) * groups.first * kSize;
    for (Index i = 0; i < groups.count * kSize * kLanes; i += kCacheLine) prefetch(ahead + i);
    for (Index i = 0; i < groups.count; i += 16 / kSize) {
      const Quad words = Blocks{first, stride}.words(i * kSize);
      unroll<16 / kSize>(
          [&](auto j) VLM_LAMBDA { entries[i + j] = bits_from(words.data(), 8 * kSize * j); });
    }
  } else {
    for (Index i = 0; i < groups.count; ++i) {
      entries[i] = gather_entries(grid, places_of(grid, lanes, groups.first + i));
    }
  }
}

/// Turns entries into their values, except that nested ones still want their scales.
void to_values(EntryType type, const NestedScales& nested, const U32* entries, Index count,
               F32* values) {
  const auto each = [&](const auto& value) VLM_LAMBDA {
    for (Index i = 0; i < count; ++i) values[i] = value(entries[i]);
  };
  switch (type) {
    case EntryType::F16: return each([](U32 x) VLM_LAMBDA { return low_f16(x); });
    case EntryType::BF16: return each([](U32 x) VLM_LAMBDA { return as<F32>(x << 16); });
    case EntryType::E4M3: return each([](U32 x) VLM_LAMBDA { return low_e4m3(x); });
    case EntryType::E8M0: return each([](U32 x) VLM_LAMBDA { return low_e8m0(x); });
    case EntryType::I8: return each([](U32 x) VLM_LAMBDA { return signed_byte(x, 0); });
    case EntryType::Nested:
      return each([&](U32 x) VLM_LAMBDA {
        return as<F32>(look_up_words<NestedScales::kValues>(nested.values, x & 0xFF));
      });
    default: return each([](U32 x) VLM_LAMBDA { return as<F32>(x); });
  }
}

/// Finishes `count` nested scales, whose entries follow one another from `places`.
void scale_nested(const NestedScales& nested, U32 places, Index count, F32* values) {
  const int shift = std::countr_zero(static_cast<std::uint64_t>(nested.block));
  const auto scales_at = [&](U32 at)
                             VLM_LAMBDA { return as<F32>(gather(nested.scales, at >> shift)); };
  // Gathers are slow, and unless blocks are tiny a lane meets only two.
  const F32 first = scales_at(places);
  const F32 last = scales_at(places + static_cast<std::uint32_t>(count - 1));
  const U32 first_block = places >> shift;
  for (Index i = 0; i < count; ++i, places += 1) {
    const F32 scales = count > nested.block             ? scales_at(places)
                       : places >> shift == first_block ? first
                                                        : last;
    values[i] = values[i] * scales + nested.offset;
  }
}

/// A lane may want any of the words that hold the strip's fields, so each is offered to all.
void read_fields_of_rows(const SplitLayout& split, const Lanes& lanes, Groups groups, U32* fields) {
  const Grid& grid = split.zeros;
  const U32 rows = lanes.rows();
  const U32 places = (grid.type == EntryType::AwqFields ? awq_field(rows) : rows) * split.bits;
  const U32 shifts = places & 31;
  const Index first = lanes.first * split.bits / 32;
  const Index last = ((lanes.last + 1) * split.bits - 1) / 32;
  const Index step = 4 * grid.group_stride;
  for (Index i = 0; i < groups.count; ++i) {
    U32 low{};
    U32 high{};
    for (Index word = first; word <= last; ++word) {
      const std::byte* at =
          grid.bytes.data() + 4 * word * grid.row_stride + (groups.first + i) * step;
      prefetch(at + groups.count * step);
      const U32 offered = splat_word(at) + split.zero_word_addend;
      const U32 distance = static_cast<std::uint32_t>(word) - (places >> 5);
      low = distance == 0 ? offered : low;
      high = distance == 1 ? offered : high;
    }
    fields[i] = low >> shifts | high << 1 << (31 - shifts);
  }
}

/// The width of these divides 32.
void read_fields_of_groups(const SplitLayout& split, const Lanes& lanes, Groups groups,
                           U32* fields) {
  const Index first = groups.first * split.bits / 32;
  const Index last = (groups.first + groups.count - 1) * split.bits / 32;
  ForGroups<U32> words;
  read_entries<4>(split.zeros, lanes, {first, last - first + 1}, words.data());
  for (Index i = 0; i < groups.count; ++i) {
    fields[i] =
        bits_from(words.data(), static_cast<int>((groups.first + i) * split.bits - 32 * first));
  }
}

void read_values(const SplitLayout& split, const Grid& grid, const Lanes& lanes, Groups groups,
                 F32* values) {
  ForGroups<U32> entries;
  if (is_packed(grid.type)) {
    (grid.type == EntryType::FieldsOfGroups ? read_fields_of_groups : read_fields_of_rows)(
        split, lanes, groups, entries.data());
    for (Index i = 0; i < groups.count; ++i) {
      values[i] =
          convert<F32>(as<I32>((entries[i] + split.zero_field_addend) & ((1U << split.bits) - 1)));
    }
    return;
  }
  with_one_of<2, 1, 4>(entry_bytes(grid.type), [&](auto size) VLM_LAMBDA {
    read_entries<size>(grid, lanes, groups, entries.data());
  });
  to_values(grid.type, split.nested, entries.data(), groups.count, values);
  if (grid.type == EntryType::Nested) {
    scale_nested(split.nested, places_of(grid, lanes, groups.first), groups.count, values);
  }
}

/// Where groups run on over the ends of rows, each lane changes group at its own columns.
F32 read_crossing_scale(const WeightMatrix& matrix, const Lanes& lanes, Index col) {
  const SplitLayout& split = matrix.split;
  U32 places = lanes.rows();
  for (int lane = 0; lane < kLanes; ++lane) {
    places[lane] = (places[lane] * matrix.cols + col) / split.group_cols;
  }
  const U32 entries = gather_entries(split.scales, places);
  F32 scale;
  to_values(split.scales.type, split.nested, &entries, 1, &scale);
  if (split.scales.type == EntryType::Nested) scale_nested(split.nested, places, 1, &scale);
  return scale;
}

}  // namespace

void read_scales(const Strip& strip, Index first, Index step, Index count, float excess,
                 float* scales, float* offsets) {
  const WeightMatrix& matrix = *strip.matrix;
  const SplitLayout& split = matrix.split;
  const Lanes lanes(strip);
  const auto column = [&](Index i)
                          VLM_LAMBDA { return min(strip.col + first + i * step, matrix.cols - 1); };
  const F32 factor = splat(split.factor);
  const F32 shift = splat(-(excess + split.zero));
  const auto write = [&](Index i, F32 scale, F32 zero, F32 bias) VLM_LAMBDA {
    store(scales + i * kLanes, scale * factor);
    store(offsets + i * kLanes, fma(shift - zero, scale * factor, bias));
  };

  if (!split.scales) {
    for (Index i = 0; i < count; ++i) write(i, splat(1), F32{}, F32{});
  } else if (split.groups_cross_rows && matrix.cols % split.group_cols != 0) {
    for (Index i = 0; i < count; ++i)
      write(i, read_crossing_scale(matrix, lanes, column(i)), F32{}, F32{});
  } else {
    const Index size = split.group_cols;
    Groups groups{quotient(column(0), size)};
    groups.count = quotient(column(count - 1), size) - groups.first + 1;
    if (split.column_groups != nullptr)
      groups.first = load<std::int32_t>(split.column_groups + 4 * column(0));
    ForGroups<F32> group_scales, zeros, biases;
    if (split.groups_cross_rows) {
      read_values(split, {split.scales.bytes, split.scales.type, quotient(matrix.cols, size), 1},
                  lanes, groups, group_scales.data());
    } else {
      read_values(split, split.scales, lanes, groups, group_scales.data());
    }
    const bool has_zeros = static_cast<bool>(split.zeros);
    const bool has_biases = static_cast<bool>(split.biases);
    if (has_zeros) read_values(split, split.zeros, lanes, groups, zeros.data());
    if (has_biases) read_values(split, split.biases, lanes, groups, biases.data());
    Index left = (groups.first + 1) * size - (strip.col + first);  // Of the group's columns.
    for (Index i = 0, group = 0; i < count; ++i, left -= step) {
      if (left <= 0 && group + 1 < groups.count) {
        ++group;
        left += size;
      }
      write(i, group_scales[group], has_zeros ? zeros[group] : F32{},
            has_biases ? biases[group] : F32{});
    }
  }
  apply_row_factors(strip, count, scales, offsets);
}

void apply_row_factors(const Strip& strip, Index count, float* scales, float* offsets) {
  const WeightMatrix& matrix = *strip.matrix;
  if (!matrix.row_factors) return;
  F32 factors;
  read_values(matrix.split, matrix.row_factors, Lanes(strip), {0, 1}, &factors);
  for (Index i = 0; i < count * kLanes; i += kLanes) {
    store(scales + i, load(scales + i) * factors);
    store(offsets + i, load(offsets + i) * factors);
  }
}

}  // namespace vlm::kernels::VLM_ISA
