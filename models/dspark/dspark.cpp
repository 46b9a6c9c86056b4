#include "models/dspark/dspark.h"

#include <utility>

#include "loaders/folder.h"
#include "models/dspark/block_drafter.h"
#include "models/dspark/tensors.h"

namespace vlm::models::dspark {

BlockDrafter::BlockDrafter(loaders::Checkpoint checkpoint, Weights weights)
    : checkpoint_(std::move(checkpoint)),
      taps_(std::move(weights.taps)),
      backbone_(std::move(weights.backbone)),
      chain_(std::move(weights.chain)) {}

void BlockDrafter::draft(kernels::Compute& compute, std::span<const DraftRequest> batch) {
  if (batch.empty()) return;
  // Only now, so that the first token does not wait for it. If it is cancelled, it resumes.
  if (!compacted_) {
    backbone_.compact(compute, copies_);
    chain_.compact(compute, copies_);
    compacted_ = true;
  }
  chain_.draft(compute, backbone_.run(compute, batch), batch);
}

std::filesystem::path find_bundled(const loaders::Checkpoint& model) {
  if (model.container() != loaders::Container::Safetensors) return {};
  std::filesystem::path folder = model.files().front().path().parent_path() / "dspark";
  // Downloads that filter by extension leave a config.json without its weights.
  if (loaders::list_folder(folder, ".safetensors").empty()) return {};
  return folder;
}

std::unique_ptr<Drafter> load(const std::filesystem::path& path, const Target& target) {
  loaders::Checkpoint checkpoint(path);
  Weights weights = bind_weights(checkpoint, target);
  return std::make_unique<BlockDrafter>(std::move(checkpoint), std::move(weights));
}

}  // namespace vlm::models::dspark
