#include "loaders/safetensors/reader.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "loaders/damage.h"
#include "loaders/json_cursor.h"
#include "loaders/tensor.h"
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
  StoredTensor tensor;
  std::pair<Index, Index> range;
};

class HeaderReader {
 public:
  HeaderReader(std::string_view header, const std::string& file)
      : json_(header, file), file_(file) {
    json_.read_object([&](std::string_view name) {
      if (name == "__metadata__") return read_metadata();
      entries.push_back(read_entry(name));
    });
  }

  std::vector<TensorEntry> entries;
  std::string format;

 private:
  void read_metadata() {
    if (json_.peek() != '{') return skip_value();
    json_.read_object([&](std::string_view key) {
      if (key != "format" || json_.peek() != '"') return skip_value();
      format = json_.read_string();
    });
  }

  TensorEntry read_entry(std::string_view name) {
    StoredTensor tensor{.name = std::string(name)};
    std::string_view type;
    offsets_.clear();
    json_.read_object([&](std::string_view key) {
      if (key == "shape") return read_integers(tensor.shape);
      if (key == "data_offsets") return read_integers(offsets_);
      if (key != "dtype") return skip_value();
      type = json_.read_string();
    });

    const auto* dtype = std::ranges::find(kDtypes, type, &DtypeInfo::name);
    if (dtype == kDtypes.end()) fail_unsupported_type(file_, name, quote(type));
    tensor.dtype = dtype;
    const std::optional<Index> count = count_elements(tensor.shape);
    if (!count || offsets_.size() != 2 || offsets_[0] < 0 || offsets_[1] < offsets_[0] ||
        ceil_div(*count * dtype->bits, 8) != offsets_[1] - offsets_[0]) {
      fail_damaged(file_, "the size of tensor {} contradicts its shape", quote(name));
    }
    return {std::move(tensor), {offsets_[0], offsets_[1]}};
  }

  void read_integers(std::vector<Index>& values) {
    values.reserve(2);
    json_.read_array([&] { values.push_back(json_.read_integer()); });
  }

  void skip_value() { json_.read_source(); }

  JsonCursor json_;
  const std::string& file_;
  std::vector<Index> offsets_;
};

}  // namespace

bool is_safetensors(std::span<const std::byte> bytes) {
  return bytes.size() > kLengthBytes && header_length(bytes) <= kLongestHeader &&
         as_text(bytes)[kLengthBytes] == '{';
}

SafetensorsContents read_safetensors(std::span<const std::byte> bytes, const std::string& file) {
  if (!is_safetensors(bytes)) fail_foreign(file, bytes);
  const std::size_t data_start = kLengthBytes + header_length(bytes);
  if (data_start > bytes.size()) fail_incomplete(file, bytes.size(), "its header");
  HeaderReader header(as_text(bytes.first(data_start).subspan(kLengthBytes)), file);
  if (!std::ranges::is_sorted(header.entries, {}, &TensorEntry::range)) {
    std::ranges::sort(header.entries, {}, &TensorEntry::range);
  }

  // The format has the tensors fill the data exactly.
  const auto data = bytes.subspan(data_start);
  SafetensorsContents contents{.format = std::move(header.format)};
  contents.tensors.reserve(header.entries.size());
  Index taken = 0;
  for (auto& [tensor, range] : header.entries) {
    if (range.first != taken) fail_damaged(file, "tensor {} is misplaced", quote(tensor.name));
    taken = range.second;
    if (taken > std::ssize(data)) {
      fail_incomplete(file, bytes.size(), "tensor " + quote(tensor.name));
    }
    tensor.bytes = data.first(taken).subspan(range.first);
    contents.tensors.push_back(std::move(tensor));
  }
  if (taken != std::ssize(data)) fail_damaged(file, "it goes on after its last tensor");
  return contents;
}

}  // namespace vlm::loaders
