#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace vlm::cli {

/// A folder's records as lines of CSV: the image and page, a column for each of the schema's
/// properties, and then the error, digest and fingerprint.
class Table {
 public:
  /// The engine must have accepted the schema.
  explicit Table(std::string_view json_schema);

  /// It starts with a byte order mark, without which Excel does not read UTF-8.
  const std::string& heading() const { return heading_; }
  /// Whether the line heads a table like this, for whatever schema.
  static bool is_heading(std::string_view line);
  /// Whether it has this one's columns, however it was saved.
  bool is_own_heading(std::string_view line) const;

  std::string row(const nlohmann::ordered_json& record) const;
  /// A row's record, with an empty "text" for its answer. Null if the line is no such row.
  static nlohmann::ordered_json record(std::string_view line);

 private:
  std::vector<std::string> fields_;
  /// An answer may be more than its fields, or no object at all. One more column holds that.
  bool has_rest_ = false;
  std::string heading_;
};

}  // namespace vlm::cli
