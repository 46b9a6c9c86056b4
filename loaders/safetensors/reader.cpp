#include "loaders/safetensors/reader.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "loaders/damage.h"
#include "loaders/json.h"
#include "loaders/text.h"

namespace vlm::loaders {
namespace {

constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);
constexpr std::uint64_t kLongestHeader = 100'000'000;

std::uint64_t header_length(std::span<const std::byte> bytes) {
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), kLengthBytes);
  return length;
}

/// A tensor whose bytes are yet to be found: they are [first, second) in the data.
struct TensorEntry {
  Tensor tensor;
  std::pair<Index, Index> range;
};

TensorEntry read_entry(std::string_view name, const Metadata& entry, const std::string& file) {
  const auto type = entry.get<std::string_view>("dtype");
  const auto format = find_weight_format(type);
  if (!format || kernels::is_quantized(*format)) fail_unsupported_type(file, name, quote(type));

  const auto shape = entry.get<Metadata::Integers>("shape");
  Tensor tensor{std::string(name), *format, {shape.begin(), shape.end()}};
  const auto offsets = entry.get<Metadata::Integers>("data_offsets");
  if (offsets.size() != 2 || offsets[0] < 0 || offsets[1] < offsets[0] ||
      tensor_bytes(*format, tensor.shape) != offsets[1] - offsets[0]) {
    fail_damaged(file, "the size of tensor {} contradicts its shape", quote(name));
  }
  return {std::move(tensor), {offsets[0], offsets[1]}};
}

}  // namespace

bool is_safetensors(std::span<const std::byte> bytes) {
  return bytes.size() > kLengthBytes && header_length(bytes) <= kLongestHeader &&
         as_text(bytes)[kLengthBytes] == '{';
}

std::vector<Tensor> read_safetensors(std::span<const std::byte> bytes, const std::string& file) {
  if (!is_safetensors(bytes)) fail_foreign(file, bytes);
  const std::size_t data_start = kLengthBytes + header_length(bytes);
  if (data_start > bytes.size()) fail_incomplete(file, bytes.size(), "its header");
  const Metadata header = parse_json(bytes.first(data_start).subspan(kLengthBytes), file);

  std::vector<TensorEntry> entries;
  for (const std::string_view name : header.keys()) {
    if (name == "__metadata__") continue;
    entries.push_back(read_entry(name, header.get<Metadata>(name), file));
  }
  std::ranges::sort(entries, {}, &TensorEntry::range);

  // The format has the tensors fill the data exactly.
  const auto data = bytes.subspan(data_start);
  std::vector<Tensor> tensors;
  Index taken = 0;
  for (auto& [tensor, range] : entries) {
    if (range.first != taken) fail_damaged(file, "tensor {} is misplaced", quote(tensor.name));
    taken = range.second;
    if (taken > std::ssize(data)) {
      fail_incomplete(file, bytes.size(), "tensor " + quote(tensor.name));
    }
    tensor.bytes = data.first(taken).subspan(range.first);
    tensors.push_back(std::move(tensor));
  }
  if (taken != std::ssize(data)) fail_damaged(file, "it goes on after its last tensor");
  return tensors;
}

}  // namespace vlm::loaders
