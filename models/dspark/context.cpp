#include "models/dspark/context.h"

#include <algorithm>
#include <utility>

namespace vlm::models::dspark {

Context::Context(std::vector<kernels::KeyValuePages> layers, Index tap_size)
    : layers_(std::move(layers)), tap_size_(tap_size) {}

std::unique_ptr<DraftContext> Context::fork(Index length) const {
  const Index stored = std::min(stored_, length);
  std::vector<kernels::KeyValuePages> layers;
  layers.reserve(layers_.size());
  for (const kernels::KeyValuePages& pages : layers_) layers.push_back(pages.prefix(stored));
  auto copy = std::make_unique<Context>(std::move(layers), tap_size_);
  copy->stored_ = stored;
  copy->waiting_.assign(waiting_.begin(), waiting_.begin() + (length - stored) * tap_size_);
  return copy;
}

void Context::visit_blocks(BlockVisitor visit) const {
  for (const kernels::KeyValuePages& pages : layers_) pages.visit_pages(visit);
  visit(this, static_cast<Index>(waiting_.capacity() * sizeof(float)));
}

void Context::add_waiting(ConstRows taps) {
  waiting_.reserve(kMostWaiting * tap_size_);
  for (Index row = 0; row < taps.rows; ++row) {
    waiting_.insert(waiting_.end(), taps.row(row), taps.row(row) + tap_size_);
  }
}

void Context::set_stored(Index length) {
  stored_ = length;
  waiting_.clear();
}

}  // namespace vlm::models::dspark
