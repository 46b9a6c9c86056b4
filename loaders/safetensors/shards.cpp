#include "loaders/safetensors/shards.h"

#include "loaders/damage.h"
#include "loaders/folder.h"
#include "loaders/json.h"
#include "loaders/text.h"

namespace vlm::loaders {
namespace {

namespace fs = std::filesystem;

std::set<fs::path> shards_in(const Metadata& index) {
  const auto weight_map = index.get<Metadata>("weight_map");
  std::set<fs::path> shards;
  for (const std::string_view tensor : weight_map.keys()) {
    const auto shard = weight_map.get<std::string_view>(tensor);
    if (shard.find_first_of("/\n") != std::string_view::npos) {
      fail_damaged(index.source(), "{} is not a file's name", quote(shard));
    }
    shards.insert(shard);
  }
  return shards;
}

}  // namespace

std::set<fs::path> find_shards(const fs::path& folder, const fs::path& named) {
  // transformers, too, prefers the single file to an index.
  if (named.empty() && is_present(folder / kSingleSafetensors)) return {kSingleSafetensors};
  if (is_present(folder / kSafetensorsIndex)) {
    std::set<fs::path> shards = shards_in(read_json(folder / kSafetensorsIndex));
    if (named.empty() || shards.contains(named)) return shards;
  }
  if (named.empty()) return {};
  return {named};
}

}  // namespace vlm::loaders
