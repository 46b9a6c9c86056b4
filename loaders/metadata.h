#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace vlm::loaders {

/// A GGUF's keys or a JSON object, read by type. Copies share their values.
///
/// T is one of bool, std::int64_t, double, std::string_view, Integers, Numbers, Strings, Objects,
/// or Metadata for a nested object. Views last as long as the Metadata and the file it came from.
class Metadata {
 public:
  using Integers = std::span<const std::int64_t>;
  using Numbers = std::span<const double>;
  using Strings = std::span<const std::string_view>;
  using Objects = std::span<const Metadata>;

  /// A list whose items are not all numbers, all strings or all objects.
  struct MixedList {};
  /// A list of whole numbers is kept in both forms, since JSON does not tell 1 from 1.0.
  struct NumberList {
    std::vector<std::int64_t> integers;
    std::vector<double> numbers;
  };
  struct Value;
  using Entries = std::map<std::string_view, Value, std::less<>>;

  /// Has no keys.
  Metadata();
  /// `source` names the file in errors. `storage` owns the text that `entries` points into.
  Metadata(std::string source, Entries entries, std::shared_ptr<const void> storage = {});

  /// A JSON null counts as absent.
  bool contains(std::string_view key) const;
  template <class T>
  bool holds(std::string_view key) const;

  /// Throws BadModel if the key has another type. An integer is also a double.
  template <class T>
  std::optional<T> find(std::string_view key) const;
  /// Throws BadModel if the key is absent, too.
  template <class T>
  T get(std::string_view key) const;

  std::vector<std::string_view> keys() const;
  const std::string& source() const;

 private:
  struct Contents;
  std::shared_ptr<const Contents> contents_;
};

struct Metadata::Value {
  std::variant<bool, std::int64_t, double, std::string_view, NumberList,
               std::vector<std::string_view>, std::vector<Metadata>, MixedList, Metadata>
      held;
};

}  // namespace vlm::loaders
