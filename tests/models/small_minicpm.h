#pragma once

#include <string>
#include <vector>

#include "models/model.h"
#include "tests/support/gguf_builder.h"
#include "tests/support/temporary_folder.h"

namespace vlm::test {

/// A MiniCPM-V 2.6 pair laid out like the published one, for a test to change and then load.
struct SmallMiniCpm {
  static constexpr Index kWidth = 128;
  static constexpr Index kTowerWidth = 32;
  static constexpr Index kBlocks = 3;

  SmallMiniCpm();

  /// Seeded values that are small enough to keep activations near 1.
  static GgufBuilder::Tensor random(const std::vector<Index>& shape);

  /// Writes model.gguf and mmproj.gguf over those of any earlier model, and loads the first.
  models::Model load(const models::LoadOptions& options = {}) const;

  TemporaryFolder folder;
  GgufBuilder decoder;
  GgufBuilder projector;
};

}  // namespace vlm::test
