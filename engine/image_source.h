#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "base/mapped_file.h"
#include "engine/transcript.h"
#include "loaders/image/image.h"
#include "models/vision.h"
#include "vlm/vlm.h"

namespace vlm::engine {

/// An image as a request gives it: measured, but not yet decoded. It borrows the caller's memory.
class ImageSource {
 public:
  explicit ImageSource(const vlm_part& part);

  models::Size size() const { return size_; }
  ImageKey key(const models::ImageOptions& options) const;
  loaders::Image decode() const;

 private:
  bool is_pixels() const { return part_.type == VLM_PART_IMAGE_PIXELS; }
  Index row_bytes() const;
  void measure_pixels();
  /// Names the file in any error from `work`.
  template <class Work>
  auto naming_file(const Work& work) const;

  vlm_part part_;
  std::optional<MappedFile> file_;
  std::span<const std::byte> encoded_;
  models::Size size_;
};

}  // namespace vlm::engine
