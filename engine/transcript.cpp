#include "engine/transcript.h"

#include <algorithm>

namespace vlm::engine {

Transcript Transcript::prefix(Index rows) const {
  const auto images_end = std::ranges::lower_bound(images, rows, {}, &PlacedImage::first_row);
  return {{ids.begin(), ids.begin() + rows},
          {modes.begin(), modes.begin() + std::min(rows, prompt_length())},
          {images.begin(), images_end}};
}

Index shared_rows(const Transcript& a, const Transcript& b) {
  Index rows = std::ranges::mismatch(a.ids, b.ids).in1 - a.ids.begin();

  const auto [mode_a, mode_b] = std::ranges::mismatch(a.modes, b.modes);
  if (mode_a != a.modes.end() && mode_b != b.modes.end()) {
    rows = std::min(rows, mode_a - a.modes.begin());
  }

  const auto [image_a, image_b] = std::ranges::mismatch(a.images, b.images);
  if (image_a != a.images.end()) rows = std::min(rows, image_a->first_row);
  if (image_b != b.images.end()) rows = std::min(rows, image_b->first_row);
  return rows;
}

}  // namespace vlm::engine
