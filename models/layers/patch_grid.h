#pragma once

#include "base/integers.h"

namespace vlm::models {

/// The patches of a view, which are numbered row by row.
struct PatchGrid {
  Index columns = 0;
  Index rows = 0;

  Index count() const { return columns * rows; }
  bool operator==(const PatchGrid&) const = default;
};

}  // namespace vlm::models
