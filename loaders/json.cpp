#include "loaders/json.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/mapped_file.h"
#include "loaders/json_value.h"
#include "loaders/text.h"

namespace vlm::loaders {
namespace {

constexpr int kMaxDepth = 32;

bool is_int64(const Json& value) {
  constexpr std::uint64_t kLargest = std::numeric_limits<std::int64_t>::max();
  return value.is_number_unsigned() ? value.get<std::uint64_t>() <= kLargest
                                    : value.is_number_integer();
}

std::string_view text_of(const Json& value) { return value.get_ref<const std::string&>(); }

/// Turns a document into Metadata whose strings point into it.
struct Converter {
  std::shared_ptr<const Json> document;
  const std::string& file;

  Metadata object(const Json& members, std::string source, int depth) const {
    if (depth > kMaxDepth) {
      fail(ErrorCode::BadModel, "{} nests objects more than {} deep", file, kMaxDepth);
    }
    Metadata::Entries entries;
    for (const auto& [key, member] : members.get_ref<const Json::object_t&>()) {
      if (!member.is_null()) entries.emplace(key, value(member, key, depth));
    }
    return {std::move(source), std::move(entries), document};
  }

  Metadata nested(const Json& members, std::string_view key, int depth) const {
    return object(members, fmt::format("{}, in {}", file, quote(key)), depth + 1);
  }

  Metadata::Value value(const Json& member, std::string_view key, int depth) const {
    if (member.is_boolean()) return {member.get<bool>()};
    if (is_int64(member)) return {member.get<std::int64_t>()};
    if (member.is_number()) return {member.get<double>()};
    if (member.is_string()) return {text_of(member)};
    if (member.is_object()) return {nested(member, key, depth)};
    return list(member.get_ref<const Json::array_t&>(), key, depth);
  }

  Metadata::Value list(const Json::array_t& items, std::string_view key, int depth) const {
    if (std::ranges::all_of(items, &Json::is_number)) {
      Metadata::NumberList numbers;
      for (const Json& item : items) {
        numbers.numbers.push_back(item.get<double>());
        if (is_int64(item)) numbers.integers.push_back(item.get<std::int64_t>());
      }
      return {std::move(numbers)};
    }
    if (std::ranges::all_of(items, &Json::is_string)) {
      std::vector<std::string_view> strings;
      for (const Json& item : items) strings.push_back(text_of(item));
      return {std::move(strings)};
    }
    if (std::ranges::all_of(items, &Json::is_object)) {
      std::vector<Metadata> objects;
      for (const Json& item : items) objects.push_back(nested(item, key, depth));
      return {std::move(objects)};
    }
    return {Metadata::MixedList{}};
  }
};

}  // namespace

Metadata parse_json(std::span<const std::byte> text, const std::string& source) {
  const auto* first = reinterpret_cast<const char*>(text.data());
  const auto document = std::make_shared<const Json>(
      Json::parse(first, first + text.size(), nullptr, /*allow_exceptions=*/false));
  if (!document->is_object()) {
    fail(ErrorCode::BadModel, "{} is damaged: it does not hold a JSON object; download it again",
         source);
  }
  return Converter{document, source}.object(*document, source, 0);
}

Metadata read_json(const std::filesystem::path& path) {
  return parse_json(MappedFile(path).bytes(), path.string());
}

}  // namespace vlm::loaders
