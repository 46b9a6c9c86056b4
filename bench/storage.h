#pragma once

// The forms of weights that benchmarks and tests go through.

#include <optional>
#include <string_view>
#include <vector>

#include "kernels/formats/weights.h"

namespace vlm::synthetic {

/// How a quantization method stores a split matrix.
struct SplitMethod {
  enum Trait : std::uint8_t { Plain, Symmetric, Biases, ShuffledGroups, SquareBlocks, OneScale };

  std::string_view name;
  kernels::CodeLayout layout;
  kernels::CodeType type;
  int bits;
  Index group_cols;  ///< Zero for whole rows.
  kernels::EntryType scales;
  Trait trait = Plain;
  std::optional<kernels::EntryType> zeros;
};

inline constexpr auto kSplitMethods = [] {
  using enum kernels::CodeLayout;
  using enum kernels::EntryType;
  using enum SplitMethod::Trait;
  using Type = kernels::CodeType;
  constexpr auto kRows = kernels::CodeLayout::Rows;
  return std::to_array<SplitMethod>({
      {"gptq2", Words, Type::Unsigned, 2, 16, F16, Plain, FieldsOfRows},
      {"gptq3", Words, Type::Unsigned, 3, 128, F16, Plain, FieldsOfRows},
      {"gptq4", Words, Type::Unsigned, 4, 128, F16, Plain, FieldsOfRows},
      {"gptq4-symmetric", Words, Type::Unsigned, 4, 128, F16, Symmetric},
      {"gptq4-desc-act", Words, Type::Unsigned, 4, 128, F16, ShuffledGroups, FieldsOfRows},
      {"gptq8", Words, Type::Unsigned, 8, 128, F16, Plain, FieldsOfRows},
      {"awq", Awq, Type::Unsigned, 4, 128, F16, Plain, AwqFields},
      {"awq-gemv", kRows, Type::Unsigned, 4, 128, F16, Plain, FieldsOfGroups},
      {"nf4", SwappedPairs, Type::Level, 4, 64, F32},
      {"nf4-nested", SwappedPairs, Type::Level, 4, 64, Nested},
      {"int8", kRows, Type::Signed, 8, 0, F32},
      {"int8-groups", kRows, Type::Signed, 8, 96, BF16, Plain, I8},
      {"fp8-tensor", kRows, Type::E4M3, 8, 0, F32, OneScale},
      {"fp8-channel", kRows, Type::E4M3, 8, 0, BF16},
      {"fp8-block", kRows, Type::E4M3, 8, 128, F32, SquareBlocks},
      {"mxfp8", kRows, Type::E4M3, 8, 32, E8M0},
      {"mxfp4", kRows, Type::Level, 4, 32, E8M0},
      {"nvfp4", kRows, Type::Level, 4, 16, E4M3},
      {"packed3-desc-act", kRows, Type::Unsigned, 3, 32, F16, ShuffledGroups, FieldsOfRows},
      {"packed4", kRows, Type::Unsigned, 4, 128, BF16, Symmetric},
      {"packed4-zeros", kRows, Type::Unsigned, 4, 128, BF16, Plain, FieldsOfRows},
      {"mlx2", kRows, Type::Unsigned, 2, 32, F16, Biases},
      {"mlx4", kRows, Type::Unsigned, 4, 64, BF16, Biases},
      {"mlx5", kRows, Type::Unsigned, 5, 64, F16, Biases},
      {"mlx6", kRows, Type::Unsigned, 6, 64, F16, Biases},
      {"mlx8", kRows, Type::Unsigned, 8, 64, F32, Biases},
  });
}();

/// A WeightFormat, or a method of storing a split matrix.
class Storage {
 public:
  constexpr Storage(kernels::WeightFormat format) : format_(format) {}
  constexpr Storage(const SplitMethod& method)
      : format_(kernels::WeightFormat::Split), method_(&method) {}

  static std::vector<Storage> all() {
    std::vector<Storage> storages;
    for (std::size_t index = 0; index < kernels::kWeightFormats.size(); ++index) {
      storages.emplace_back(static_cast<kernels::WeightFormat>(index));
    }
    storages.insert(storages.end(), kSplitMethods.begin(), kSplitMethods.end());
    return storages;
  }

  kernels::WeightFormat format() const { return format_; }
  const SplitMethod* method() const { return method_; }
  std::string_view name() const { return method_ != nullptr ? method_->name : info(format_).name; }
  /// What a row's length must be a multiple of.
  Index block_weights() const { return method_ != nullptr ? 1 : info(format_).block_weights; }

  bool operator==(const Storage&) const = default;

 private:
  kernels::WeightFormat format_;
  const SplitMethod* method_ = nullptr;
};

}  // namespace vlm::synthetic
