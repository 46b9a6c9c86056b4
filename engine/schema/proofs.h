#pragma once

#include "engine/schema/grammar.h"

// What a matcher cannot see byte by byte, and so must be shown of a grammar beforehand. Each errs
// toward failing.

namespace vlm::engine::schema {

/// Whether nothing that `ours` writes fits the schema of `theirs`. To make it so, it may have an
/// optional discriminator written always.
bool tell_apart(const Grammar& grammar, Shape& ours, const Shape& theirs, Effort& effort);

/// Whether the different items that a set needs exist, or the different keys that an object needs.
/// The grammar must be measured.
bool has_enough_members(const Grammar& grammar, const Shape& shape, Effort& effort);

/// The innermost value that is needed and impossible. `value` must be impossible.
ValueId find_obstacle(const Grammar& grammar, ValueId value);

}  // namespace vlm::engine::schema
