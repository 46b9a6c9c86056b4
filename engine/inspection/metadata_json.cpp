#include "engine/inspection/metadata_json.h"

#include <algorithm>

#include "loaders/json_value.h"

namespace vlm::engine {
namespace {

using loaders::Json;
using loaders::Metadata;

struct Writer {
  std::size_t longest_list;

  Json of(const Metadata& metadata) const {
    Json object = Json::object();
    for (const std::string_view key : metadata.keys()) {
      object[std::string(key)] =
          first_held<bool, std::int64_t, double, std::string_view, Metadata::Integers,
                     Metadata::Numbers, Metadata::Strings, Metadata::Objects, Metadata>(metadata,
                                                                                        key);
    }
    return object;
  }

  template <class T>
  Json of(std::span<const T> items) const {
    Json list = Json::array();
    for (const T& item : items.first(std::min(items.size(), longest_list)))
      list.push_back(of(item));
    if (items.size() <= longest_list) return list;
    return {{"length", items.size()}, {"first", list}};
  }

  template <class T>
  Json of(const T& value) const {
    return value;
  }

  template <class T, class... Others>
  Json first_held(const Metadata& metadata, std::string_view key) const {
    if (metadata.holds<T>(key)) return of(metadata.get<T>(key));
    if constexpr (sizeof...(Others) > 0) {
      return first_held<Others...>(metadata, key);
    } else {
      return "(a list of other values)";
    }
  }
};

}  // namespace

std::string to_json(const Metadata& metadata, std::size_t longest_list) {
  return Writer{longest_list}.of(metadata).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace vlm::engine
