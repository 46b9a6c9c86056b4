#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/mapped_file.h"
#include "loaders/metadata.h"
#include "loaders/quantized/config.h"
#include "loaders/safetensors/stored_tensor.h"
#include "loaders/tensor.h"

namespace vlm::loaders {

enum class Container { Gguf, Safetensors };

/// What opening does about a quantization that is not supported.
enum class IfUnsupported {
  Refuse,
  Describe,  ///< The tensors are then listed as they are stored, and cannot be computed with.
};

/// A model's files, mapped and checked. Moving it leaves its tensors and metadata where they are.
class Checkpoint {
 public:
  /// `path` is a GGUF, a .safetensors file, any part of either when split, or a folder with
  /// config.json and safetensors. Files are known by their content.
  explicit Checkpoint(std::filesystem::path path, IfUnsupported policy = IfUnsupported::Refuse);

  Container container() const { return container_; }
  const std::filesystem::path& path() const { return path_; }
  /// Whether MLX wrote the files. Its converters rename tensors, and add the 1 to norms that are
  /// stored less 1. They also put convolutions' channels last, which is undone here.
  bool is_mlx() const { return is_mlx_; }

  std::span<const MappedFile> files() const { return files_; }

  /// A GGUF's keys, or config.json.
  const Metadata& metadata() const { return metadata_; }

  const QuantizationConfig& quantization() const { return quantization_; }
  /// Why the tensors are only described. Empty if they can be computed with.
  const std::string& unsupported() const { return unsupported_; }
  /// Doubts that a user should hear of, a line each.
  std::span<const std::string> warnings() const { return warnings_; }

  /// In the order of their names.
  std::span<const Tensor> tensors() const { return tensors_; }
  const Tensor* find_tensor(std::string_view name) const;
  /// Whether it is one of the biases of zeros that AutoGPTQ gave to modules that had none.
  bool is_filler(const Tensor& tensor) const;

  /// A file beside config.json, such as tokenizer.json, if it is there. A GGUF has none.
  std::optional<MappedFile> side_file(std::string_view name) const;
  /// The same, read as a JSON object. It has no keys if the file is not there.
  Metadata side_metadata(std::string_view name) const;

 private:
  void open_gguf(MappedFile file);
  void open_split_gguf(Index count);
  void open_safetensors(const std::filesystem::path& named_file, IfUnsupported policy);
  std::vector<StoredTensor> read_shards(const std::filesystem::path& named_file);

  std::filesystem::path path_;
  std::filesystem::path folder_;
  Container container_ = Container::Gguf;
  bool is_mlx_ = false;
  std::vector<MappedFile> files_;
  Metadata metadata_;
  QuantizationConfig quantization_;
  std::string unsupported_;
  std::vector<std::string> warnings_;
  std::vector<Tensor> tensors_;
};

}  // namespace vlm::loaders
