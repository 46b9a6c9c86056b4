#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/integers.h"
#include "kernels/options.h"

namespace vlm::engine {

/// A hash of an image's content and of the options that decide its embeddings.
using ImageKey = std::array<std::uint64_t, 2>;

struct PlacedImage {
  ImageKey key;
  Index first_row;

  bool operator==(const PlacedImage&) const = default;
};

/// Everything that the rows of a sequence depend on.
struct Transcript {
  std::vector<TokenId> ids;             ///< The prompt, then the answer.
  std::vector<kernels::RowMode> modes;  ///< Of the prompt's rows.
  std::vector<PlacedImage> images;      ///< In order.

  Index length() const { return std::ssize(ids); }
  Index prompt_length() const { return std::ssize(modes); }
  kernels::RowMode mode(Index row) const {
    return row < prompt_length() ? modes[row] : kernels::RowMode::Few;
  }

  Transcript prefix(Index rows) const;
};

/// How many leading rows of either can stand for the other's: ids, images and modes all agree.
/// An answer's rows stand for either mode, or every turn of a chat would compute the last again.
Index shared_rows(const Transcript& a, const Transcript& b);

}  // namespace vlm::engine
