#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/integers.h"
#include "base/matrix.h"
#include "kernels/compute.h"
#include "loaders/image/image.h"

namespace vlm::models {

/// The most that an image's long side may be of its short one.
inline constexpr Index kMaxAspectRatio = 1000;
/// The most slices that a request may ask for.
inline constexpr Index kMaxSlices = 64;

struct ImageOptions {
  /// How many slices may go with the overview; 1 gives the overview alone. Unset: the model's own.
  std::optional<Index> max_slices;
  /// How many patches become one token, 4 or 16, in a model that has the choice. Unset: its own.
  std::optional<Index> downsample;
};

struct Size {
  Index width = 0;
  Index height = 0;

  bool operator==(const Size&) const = default;
};

/// One picture for the tower.
struct ViewPlan {
  Size size;
  Index tokens = 0;
};

/// Where an image's tokens lie, for a decoder whose positions have three axes. Any other token has
/// the next free position on all three, and takes it.
struct ImagePositions {
  /// Time, row and column, to be added to the next free position. A sum below 0 counts as 0.
  using Offset = std::array<std::int32_t, 3>;

  std::vector<Offset> offsets;  ///< Of consecutive tokens, markers included.
  Index leading_tokens = 0;     ///< How many of those come before the first placeholder.
  /// Tokens that are a lone newline and come straight after those have an offset of 0.
  bool takes_newlines = false;
  Index extent = 0;  ///< How far the next free position then moves.
};

/// What an image becomes. Only the markup depends on the image's place in the conversation.
struct ImagePlan {
  std::vector<ViewPlan> views;  ///< In the order of their placeholders.
  Size slices;                  ///< Columns and rows; zero if there is only the overview.
  Size scaled;                  ///< The first size that the whole image is resized to.
  std::string markup;           ///< For the prompt, with a placeholder for each token of each view.
  std::optional<ImagePositions> positions;  ///< Unset: the markup has positions as text does.
};

/// A family's way from a picture to the decoder's embeddings. Any thread may call the const
/// functions at any time; the others belong to one thread, inside Compute::run().
class Vision {
 public:
  virtual ~Vision() = default;

  /// The special token that stands for one embedding in an image's markup.
  virtual std::string_view placeholder() const = 0;

  /// Does no work on pixels. `image_index` counts from 0 through the conversation. Throws
  /// LimitExceeded or InvalidArgument past the limits above, or for an option that it lacks.
  virtual ImagePlan plan(Index width, Index height, const ImageOptions& options,
                         Index image_index) const = 0;

  /// The plan's views of `image`, which has the size that was planned for.
  virtual std::vector<loaders::Image> cut(const loaders::Image& image,
                                          const ImagePlan& plan) const = 0;

  /// Packs the tower and the projector. Once it has succeeded, it does nothing.
  virtual void prepare(kernels::Compute& compute) = 0;

  /// Writes a row of the decoder's width for each of the view's tokens, as many as its plan has.
  /// Prepares if need be.
  virtual void encode(kernels::Compute& compute, const loaders::Image& view, Rows tokens) = 0;
};

}  // namespace vlm::models
