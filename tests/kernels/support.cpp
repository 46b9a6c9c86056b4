#include "tests/kernels/support.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "bench/random_weights.h"

namespace vlm::test {
namespace {

using kernels::WeightFormat;

template <class T>
T read(const std::byte* from) {
  T value{};
  std::memcpy(static_cast<void*>(&value), from, sizeof value);
  return value;
}

/// Weight `i` of a block.
double decode(WeightFormat format, const std::byte* block, int i) {
  const auto half = [&](int at) { return static_cast<double>(read<Eigen::half>(block + at)); };
  const auto byte = [&](int at) { return std::to_integer<int>(block[at]); };
  const auto signed_byte = [&](int at) { return read<std::int8_t>(block + at); };
  const auto nibble = [&](int at) { return byte(at + i % 16) >> (i / 16 * 4) & 15; };
  const auto fifth = [&](int at) { return (byte(at + i / 8) >> (i % 8) & 1) * 16; };
  const auto super_block = [&](int nibbles, int top) {
    const int g = i / 32;
    const int scale = g < 4 ? byte(4 + g) & 63 : (byte(8 + g) & 15) | byte(g) >> 6 << 4;
    const int minimum = g < 4 ? byte(8 + g) & 63 : byte(8 + g) >> 4 | byte(4 + g) >> 6 << 4;
    const int code = (byte(nibbles + g / 2 * 32 + i % 32) >> (g % 2 * 4) & 15) + top;
    return half(0) * scale * code - half(2) * minimum;
  };
  switch (format) {
    case WeightFormat::F32: return read<float>(block);
    case WeightFormat::F16: return half(0);
    case WeightFormat::BF16: return static_cast<double>(read<Eigen::bfloat16>(block));
    case WeightFormat::Q8_0: return half(0) * signed_byte(2 + i);
    case WeightFormat::Q4_0: return half(0) * (nibble(2) - 8);
    case WeightFormat::Q4_1: return half(0) * nibble(4) + half(2);
    case WeightFormat::Q5_0: return half(0) * (nibble(6) + fifth(2) - 16);
    case WeightFormat::Q5_1: return half(0) * (nibble(8) + fifth(4)) + half(2);
    case WeightFormat::Q4_K: return super_block(16, 0);
    case WeightFormat::Q5_K: return super_block(48, (byte(16 + i % 32) >> (i / 32) & 1) * 16);
    case WeightFormat::Q6_K: {
      const int low = byte(i / 128 * 64 + i % 64) >> (i % 128 / 64 * 4) & 15;
      const int high = byte(128 + i / 128 * 32 + i % 32) >> (i % 128 / 32 * 2) & 3;
      return half(208) * signed_byte(192 + i / 16) * (low + 16 * high - 32);
    }
    case WeightFormat::Split: break;
  }
  std::abort();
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

RandomWeights::RandomWeights(WeightFormat format, Index rows, Index cols, std::mt19937_64& random,
                             float size)
    : memory_(rows * stored_bytes(format, cols)),
      matrix_{format, memory_.bytes().data(), rows, cols} {
  synthetic::fill_weights(format, memory_.bytes(), random, size);
}

Reference RandomWeights::reference() const {
  const WeightFormat format = matrix_.format;
  return Reference::NullaryExpr(matrix_.rows, matrix_.cols, [&](Index row, Index col) {
    return decode(format, matrix_.data + row * matrix_.row_bytes() + stored_bytes(format, col),
                  static_cast<int>(col % info(format).block_weights));
  });
}

}  // namespace vlm::test
