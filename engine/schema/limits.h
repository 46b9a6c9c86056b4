#pragma once

#include <cstdint>

#include "base/error.h"
#include "base/integers.h"

namespace vlm::engine::schema {

inline constexpr Index kMostSchemaBytes = 1 << 20;
/// Of a schema's JSON, of its references with no value between them, and of a pattern's groups.
inline constexpr int kDeepestSchema = 128;
/// The keys of one JSON object in a schema, and the alternatives for one value.
inline constexpr Index kMostMembers = 1000;
inline constexpr Index kMostPatternStates = 10'000;
/// Of an answer's arrays and objects, so that any parser can read it.
inline constexpr int kDeepestAnswer = 64;

/// As the upper bound of a count: none.
inline constexpr std::int32_t kUnbounded = INT32_MAX;

/// Bounds the time and memory of compiling, which a short schema can make exponential.
class Effort {
 public:
  void spend(Index steps) {
    left_ -= steps;
    if (left_ >= 0) return;
    fail(ErrorCode::LimitExceeded,
         "the JSON schema is too intricate: simplify its patterns, or combine fewer alternatives");
  }

 private:
  Index left_ = 8'000'000;
};

}  // namespace vlm::engine::schema
