#include "loaders/checkpoint.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "loaders/damage.h"
#include "loaders/folder.h"
#include "loaders/gguf/reader.h"
#include "loaders/gguf/split.h"
#include "loaders/json.h"
#include "loaders/quantized/assemble.h"
#include "loaders/safetensors/plain.h"
#include "loaders/safetensors/reader.h"
#include "loaders/safetensors/shards.h"
#include "loaders/text.h"

namespace vlm::loaders {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kConfig = "config.json";

template <class T>
void append(std::vector<T>& all, std::vector<T> more) {
  std::ranges::move(more, std::back_inserter(all));
}

MappedFile open_part(const fs::path& path) {
  if (!is_present(path)) {
    fail(ErrorCode::Io, "the model is incomplete: {} is missing; download it", path.string());
  }
  return MappedFile(path);
}

}  // namespace

Checkpoint::Checkpoint(fs::path path, IfUnsupported policy) : path_(std::move(path)) {
  if (is_folder(path_)) {
    folder_ = path_;
    open_safetensors({}, policy);
  } else {
    folder_ = path_.parent_path();
    MappedFile file(path_);
    if (is_safetensors(file.bytes())) {
      open_safetensors(path_.filename(), policy);
    } else {
      open_gguf(std::move(file));
    }
  }
  std::ranges::sort(tensors_, {}, &Tensor::name);
  const auto repeated = std::ranges::adjacent_find(tensors_, {}, &Tensor::name);
  if (repeated != tensors_.end()) {
    fail_damaged(path_.string(), "it has tensor {} twice", quote(repeated->name));
  }
  if (container_ == Container::Gguf) {
    fold_gguf_scales(tensors_, path_.string());
    if (std::ranges::any_of(tensors_, kernels::is_quantized, &Tensor::format)) {
      quantization_.method = Method::Gguf;
    }
  }
}

void Checkpoint::open_gguf(MappedFile file) {
  GgufContents contents = read_gguf(file.bytes(), path_.string());
  const auto count = contents.metadata.find<std::int64_t>("split.count").value_or(1);
  if (count > 1) return open_split_gguf(count);
  metadata_ = contents.metadata;
  tensors_ = std::move(contents.tensors);
  files_.push_back(std::move(file));
}

void Checkpoint::open_split_gguf(Index count) {
  const auto split = SplitName::parse(path_.filename().native());
  if (!split || split->count != count) {
    fail(ErrorCode::BadModel,
         "{} is one of {} parts; keep them together, named like NAME-00001-of-{:05}.gguf",
         path_.string(), count, count);
  }
  for (int part = 1; part <= count; ++part) {
    const MappedFile& file = files_.emplace_back(open_part(folder_ / split->name_of_part(part)));
    GgufContents contents = read_gguf(file.bytes(), file.path().string());
    if (contents.metadata.find<std::int64_t>("split.no") != part - 1 ||
        contents.metadata.find<std::int64_t>("split.count") != count) {
      fail_damaged(file.path().string(), "it is not part {} of {}", part, count);
    }
    if (part == 1) metadata_ = contents.metadata;
    append(tensors_, std::move(contents.tensors));
  }
  const auto total = metadata_.get<std::int64_t>("split.tensors.count");
  if (total != std::ssize(tensors_)) {
    fail_damaged(path_.string(), "its parts hold {} tensors, not {}", tensors_.size(), total);
  }
}

void Checkpoint::open_safetensors(const fs::path& named_file, IfUnsupported policy) {
  container_ = Container::Safetensors;
  if (!is_present(folder_ / kConfig)) {
    fail(ErrorCode::Io, "{} is missing; name a GGUF file, or a folder with a whole checkpoint",
         (folder_ / kConfig).string());
  }
  metadata_ = read_json(folder_ / kConfig);
  std::vector<StoredTensor> stored = read_shards(named_file);
  try {
    quantization_ = read_quantization_config(folder_, metadata_);
    Assembled assembled = assemble_modules(stored, quantization_, path_.string());
    tensors_ = std::move(assembled.modules);
    warnings_ = std::move(assembled.warnings);
  } catch (const Error& error) {
    if (policy == IfUnsupported::Refuse || error.code() != ErrorCode::Unsupported) throw;
    unsupported_ = error.what();
  }
  is_mlx_ = is_mlx_ || quantization_.method == Method::Mlx;
  for (StoredTensor& tensor : stored) {
    tensors_.push_back((is_mlx_ ? plain_mlx_tensor : plain_tensor)(std::move(tensor)));
  }
}

std::vector<StoredTensor> Checkpoint::read_shards(const fs::path& named_file) {
  const std::set<fs::path> shards = find_shards(folder_, named_file);
  if (shards.empty()) {
    fail(ErrorCode::Io,
         "{} has neither {} nor {}; download the model's safetensors, or name a GGUF",
         folder_.string(), kSingleSafetensors, kSafetensorsIndex);
  }
  std::vector<StoredTensor> stored;
  for (const fs::path& name : shards) {
    const MappedFile& file = files_.emplace_back(open_part(folder_ / name));
    SafetensorsContents contents = read_safetensors(file.bytes(), file.path().string());
    is_mlx_ = is_mlx_ || contents.format == "mlx";
    append(stored, std::move(contents.tensors));
  }
  return stored;
}

const Tensor* Checkpoint::find_tensor(std::string_view name) const {
  const auto found = std::ranges::lower_bound(tensors_, name, {}, &Tensor::name);
  return found != tensors_.end() && found->name == name ? &*found : nullptr;
}

bool Checkpoint::is_filler(const Tensor& tensor) const {
  return quantization_.method == Method::Gptq && tensor.name.ends_with(".bias") &&
         !tensor.assembly && is_all_zero(tensor.bytes);
}

std::optional<MappedFile> Checkpoint::side_file(std::string_view name) const {
  if (container_ == Container::Gguf || !is_present(folder_ / name)) return std::nullopt;
  return MappedFile(folder_ / name);
}

Metadata Checkpoint::side_metadata(std::string_view name) const {
  const std::string source = (folder_ / name).string();
  const std::optional<MappedFile> file = side_file(name);
  return file ? parse_json(file->bytes(), source) : Metadata(source, {});
}

}  // namespace vlm::loaders
