#include "loaders/gguf/reader.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <type_traits>
#include <utility>

#include "loaders/damage.h"
#include "loaders/gguf/types.h"
#include "loaders/text.h"

namespace vlm::loaders {
namespace {

static_assert(std::endian::native == std::endian::little, "weights are used as they are stored");

enum class ValueType : std::uint32_t {
  U8,
  I8,
  U16,
  I16,
  U32,
  I32,
  F32,
  Bool,
  String,
  Array,
  U64,
  I64,
  F64
};

constexpr std::string_view kMagic = "GGUF";
constexpr std::int64_t kDefaultAlignment = 32;
constexpr std::uint32_t kMaxDimensions = 4;

/// A tensor whose bytes are yet to be found: they start at `offset` in the data.
struct TensorEntry {
  Tensor tensor;
  std::uint64_t offset;
  std::uint64_t size;
  bool holds_integers;
};

class Reader {
 public:
  Reader(std::span<const std::byte> bytes, const std::string& file) : bytes_(bytes), file_(file) {
    if (!is_gguf(bytes)) fail_foreign(file, bytes);
    take(kMagic.size());
    check_version(number<std::uint32_t>());
    tensor_count_ = number<std::uint64_t>();
    key_count_ = number<std::uint64_t>();
  }

  /// Reads keys to their end, or up to and including `last`.
  Metadata metadata(std::string_view last = {}) {
    Metadata::Entries entries;
    for (std::uint64_t index = 0; index < key_count_; ++index) {
      const std::string_view key = string();
      if (key.empty()) fail_damaged(file_, "a key is empty");
      if (!entries.emplace(key, value(key)).second) {
        fail_damaged(file_, "it has the key {} twice", quote(key));
      }
      if (key == last) break;
    }
    return {file_, std::move(entries)};
  }

  std::vector<Tensor> tensors(std::int64_t alignment) {
    if (alignment <= 0 || alignment > (std::int64_t{1} << 31)) {
      fail_damaged(file_, "its alignment is {}", alignment);
    }
    std::vector<TensorEntry> entries;
    for (std::uint64_t index = 0; index < tensor_count_; ++index) entries.push_back(tensor_entry());
    std::ranges::sort(entries, {}, &TensorEntry::offset);

    const std::size_t data_start = round_up(static_cast<Index>(position_), alignment);
    const auto data = bytes_.subspan(std::min(data_start, bytes_.size()));
    std::vector<Tensor> tensors;
    std::uint64_t taken = 0;
    for (auto& [tensor, offset, size, holds_integers] : entries) {
      if (offset < taken || offset % alignment != 0) {
        fail_damaged(file_, "tensor {} is misplaced", quote(tensor.name));
      }
      if (offset > data.size() || size > data.size() - offset) {
        fail_incomplete(file_, bytes_.size(), "tensor " + quote(tensor.name));
      }
      tensor.bytes = data.subspan(offset, size);
      if (holds_integers) tensor = integer_tensor(tensor.name, tensor.shape, tensor.bytes);
      taken = offset + size;
      tensors.push_back(std::move(tensor));
    }
    return tensors;
  }

 private:
  void check_version(std::uint32_t version) const {
    if (version == 2 || version == 3) return;
    if (version != 0 && (version & 0xFFFF) == 0) {
      fail(ErrorCode::Unsupported, "{} is a big-endian GGUF; use a little-endian one", file_);
    }
    fail(ErrorCode::Unsupported, "{} is GGUF version {}; use a file of version 2 or 3", file_,
         version);
  }

  /// Checked before allocating, so that a damaged count costs nothing.
  void require(std::uint64_t count, std::size_t bytes_each) const {
    if (count > (bytes_.size() - position_) / bytes_each) {
      fail_incomplete(file_, bytes_.size(), "its header");
    }
  }

  std::span<const std::byte> take(std::uint64_t count) {
    require(count, 1);
    return bytes_.subspan(std::exchange(position_, position_ + count), count);
  }

  template <class T>
  T number() {
    T value;
    std::memcpy(&value, take(sizeof(T)).data(), sizeof(T));
    return value;
  }

  std::string_view string() { return as_text(take(number<std::uint64_t>())); }

  /// Calls `read` with a value of the C++ type that stores `type`.
  template <class Read>
  Metadata::Value with_number_type(ValueType type, std::string_view key, Read read) const {
    switch (type) {
      case ValueType::Bool:
      case ValueType::U8: return read(std::uint8_t{});
      case ValueType::I8: return read(std::int8_t{});
      case ValueType::U16: return read(std::uint16_t{});
      case ValueType::I16: return read(std::int16_t{});
      case ValueType::U32: return read(std::uint32_t{});
      case ValueType::I32: return read(std::int32_t{});
      case ValueType::U64:  // Past 2^63 it reads as negative, which no size or id may be.
      case ValueType::I64: return read(std::int64_t{});
      case ValueType::F32: return read(float{});
      case ValueType::F64: return read(double{});
      case ValueType::Array:
        fail(ErrorCode::Unsupported, "{}: {} is a list of lists, which is not supported", file_,
             quote(key));
      default: fail_damaged(file_, "{} has a value of unknown type", quote(key));
    }
  }

  Metadata::Value value(std::string_view key) {
    const auto type = number<ValueType>();
    if (type == ValueType::Bool) return {number<std::uint8_t>() != 0};
    if (type == ValueType::String) return {string()};
    if (type == ValueType::Array) return list(key);
    return with_number_type(type, key, [&]<class T>(T) -> Metadata::Value {
      using Wide = std::conditional_t<std::is_integral_v<T>, std::int64_t, double>;
      return {Wide{number<T>()}};
    });
  }

  Metadata::Value list(std::string_view key) {
    const auto type = number<ValueType>();
    const auto count = number<std::uint64_t>();
    if (type == ValueType::String) {
      require(count, sizeof(std::uint64_t));
      std::vector<std::string_view> strings(count);
      for (std::string_view& item : strings) item = string();
      return {std::move(strings)};
    }
    return with_number_type(type, key, [&]<class T>(T) -> Metadata::Value {
      require(count, sizeof(T));
      std::vector<T> stored(count);
      for (T& item : stored) item = number<T>();
      Metadata::NumberList items;
      items.numbers.assign(stored.begin(), stored.end());
      if constexpr (std::is_integral_v<T>) items.integers.assign(stored.begin(), stored.end());
      return {std::move(items)};
    });
  }

  TensorEntry tensor_entry() {
    Tensor tensor{.name = std::string(string())};
    const auto dimensions = number<std::uint32_t>();
    if (dimensions > kMaxDimensions) {
      fail_damaged(file_, "tensor {} has {} dimensions", quote(tensor.name), dimensions);
    }
    // GGUF lists the fastest dimension first.
    tensor.shape.resize(dimensions);
    std::generate(tensor.shape.rbegin(), tensor.shape.rend(), [&] { return number<Index>(); });

    const auto type = number<std::uint32_t>();
    const auto format = gguf_weight_format(type);
    const bool holds_integers = !format && gguf_type_name(type) == "I64";
    if (!format && !holds_integers) fail_unsupported_type(file_, tensor.name, gguf_type_name(type));
    tensor.format = format.value_or(kernels::WeightFormat::F32);

    const Index row = tensor.shape.empty() ? 1 : tensor.shape.back();
    const Index size = holds_integers
                           ? count_elements(tensor.shape).value_or(0) * Index{sizeof(std::int64_t)}
                           : tensor_bytes(tensor.format, tensor.shape).value_or(0);
    if (size == 0 || row % kernels::info(tensor.format).block_weights != 0) {
      fail_damaged(file_, "tensor {} has an impossible shape", quote(tensor.name));
    }
    return {std::move(tensor), number<std::uint64_t>(), static_cast<std::uint64_t>(size),
            holds_integers};
  }

  std::span<const std::byte> bytes_;
  const std::string& file_;
  std::size_t position_ = 0;
  std::uint64_t tensor_count_ = 0;
  std::uint64_t key_count_ = 0;
};

}  // namespace

bool is_gguf(std::span<const std::byte> bytes) { return as_text(bytes).starts_with(kMagic); }

GgufContents read_gguf(std::span<const std::byte> bytes, const std::string& file) {
  Reader reader(bytes, file);
  Metadata metadata = reader.metadata();
  const auto alignment = metadata.find<std::int64_t>("general.alignment");
  return {std::move(metadata), reader.tensors(alignment.value_or(kDefaultAlignment))};
}

std::string_view read_gguf_architecture(std::span<const std::byte> bytes, const std::string& file) {
  constexpr std::string_view kKey = "general.architecture";
  return Reader(bytes, file).metadata(kKey).find<std::string_view>(kKey).value_or("");
}

}  // namespace vlm::loaders
