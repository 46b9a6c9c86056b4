#pragma once

namespace vlm::engine::schema {

/// Of the bytes so far. Partial promises that some further bytes make them Whole.
enum class Verdict { Invalid, Partial, Whole };

constexpr Verdict partial_if(bool can_go_on) {
  return can_go_on ? Verdict::Partial : Verdict::Invalid;
}

}  // namespace vlm::engine::schema
