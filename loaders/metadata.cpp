#include "loaders/metadata.h"

#include <type_traits>
#include <utility>

#include "base/error.h"
#include "loaders/text.h"

namespace vlm::loaders {

struct Metadata::Contents {
  std::string source;
  Entries entries;
  std::shared_ptr<const void> storage;
};

namespace {

template <class T>
constexpr std::string_view kTypeName = "an object";
template <>
constexpr std::string_view kTypeName<bool> = "true or false";
template <>
constexpr std::string_view kTypeName<std::int64_t> = "a whole number";
template <>
constexpr std::string_view kTypeName<double> = "a number";
template <>
constexpr std::string_view kTypeName<std::string_view> = "a string";
template <>
constexpr std::string_view kTypeName<Metadata::Integers> = "a list of whole numbers";
template <>
constexpr std::string_view kTypeName<Metadata::Numbers> = "a list of numbers";
template <>
constexpr std::string_view kTypeName<Metadata::Strings> = "a list of strings";
template <>
constexpr std::string_view kTypeName<Metadata::Objects> = "a list of objects";

template <class T>
std::optional<T> convert(const Metadata::Value& value) {
  const auto* list = std::get_if<Metadata::NumberList>(&value.held);
  if constexpr (std::is_same_v<T, Metadata::Integers>) {
    if (list && list->integers.size() == list->numbers.size()) return list->integers;
  } else if constexpr (std::is_same_v<T, Metadata::Numbers>) {
    if (list) return list->numbers;
  } else if constexpr (std::is_same_v<T, Metadata::Strings> ||
                       std::is_same_v<T, Metadata::Objects>) {
    using List = std::vector<typename T::value_type>;
    if (const auto* held = std::get_if<List>(&value.held)) return *held;
    if (list && list->numbers.empty()) return T{};
  } else if (const auto* held = std::get_if<T>(&value.held)) {
    return *held;
  } else if constexpr (std::is_same_v<T, double>) {
    if (const auto whole = convert<std::int64_t>(value)) return static_cast<double>(*whole);
  }
  return std::nullopt;
}

}  // namespace

Metadata::Metadata() : contents_(std::make_shared<Contents>()) {}

Metadata::Metadata(std::string source, Entries entries, std::shared_ptr<const void> storage)
    : contents_(std::make_shared<Contents>(
          Contents{std::move(source), std::move(entries), std::move(storage)})) {}

bool Metadata::contains(std::string_view key) const { return contents_->entries.contains(key); }

template <class T>
bool Metadata::holds(std::string_view key) const {
  const auto entry = contents_->entries.find(key);
  return entry != contents_->entries.end() && convert<T>(entry->second).has_value();
}

template <class T>
std::optional<T> Metadata::find(std::string_view key) const {
  const auto entry = contents_->entries.find(key);
  if (entry == contents_->entries.end()) return std::nullopt;
  std::optional<T> value = convert<T>(entry->second);
  if (!value) fail(ErrorCode::BadModel, "{}: {} should be {}", source(), quote(key), kTypeName<T>);
  return value;
}

template <class T>
T Metadata::get(std::string_view key) const {
  std::optional<T> value = find<T>(key);
  if (!value) fail(ErrorCode::BadModel, "{}: {} is missing", source(), quote(key));
  return *std::move(value);
}

std::vector<std::string_view> Metadata::keys() const {
  std::vector<std::string_view> keys;
  keys.reserve(contents_->entries.size());
  for (const auto& entry : contents_->entries) keys.push_back(entry.first);
  return keys;
}

const std::string& Metadata::source() const { return contents_->source; }

#define VLM_READABLE_AS(T)                                             \
  template bool Metadata::holds<T>(std::string_view) const;            \
  template std::optional<T> Metadata::find<T>(std::string_view) const; \
  template T Metadata::get<T>(std::string_view) const;
VLM_READABLE_AS(bool)
VLM_READABLE_AS(std::int64_t)
VLM_READABLE_AS(double)
VLM_READABLE_AS(std::string_view)
VLM_READABLE_AS(Metadata::Integers)
VLM_READABLE_AS(Metadata::Numbers)
VLM_READABLE_AS(Metadata::Strings)
VLM_READABLE_AS(Metadata::Objects)
VLM_READABLE_AS(Metadata)
#undef VLM_READABLE_AS

}  // namespace vlm::loaders
