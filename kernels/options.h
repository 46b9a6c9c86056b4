#pragma once

namespace vlm::kernels {

enum class Precision {
  Fast,   ///< int8 or bf16 products where the accuracy budget allows.
  Exact,  ///< f32 throughout.
};

/// How a product reads its weights. The two round differently, so for answers to repeat, a row's
/// mode must follow from its prompt and never from what else is in the batch.
enum class RowMode {
  Few,   ///< Streams the stored weights: bound by memory.
  Many,  ///< Unpacks panels of weights and reuses them for every row: bound by arithmetic.
};

/// The number of rows from which RowMode::Many repays its unpacking.
inline constexpr int kManyRows = 48;

/// The type of a panel's products. Int8 operands are first rotated by a signed Hadamard transform,
/// which leaves their products as they were and spreads their outliers.
enum class Arithmetic { F32, Bf16, Int8 };

/// How keys and values are stored.
enum class CacheFormat { F32, F16, Int8, Int8Hadamard };

}  // namespace vlm::kernels
