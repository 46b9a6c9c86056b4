#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "cli/folder/scan.h"
#include "cli/folder/table.h"
#include "cli/support/file.h"

namespace vlm::cli {

/// A folder's output: a record a line, as JSON or as a table's row, which is also all that resuming
/// needs. A record is on the disk when its call returns, so whatever stops the run tears the last
/// line at most.
class Journal {
 public:
  /// Opens or creates the file, and locks it. Refuses one that holds anything but records, or
  /// answers with another fingerprint, or about none of `pages`. Then drops what must be done
  /// again: errors, a torn line, and the answers about files that have changed.
  Journal(const std::filesystem::path& path, std::string fingerprint, std::span<const Page> pages,
          std::optional<Table> table);

  bool has_record(const PageId& id) const { return records_.contains(id); }
  /// A table does not keep it.
  std::string text_of_answer(const PageId& id) const;

  void add_answer(const Page& page, const nlohmann::ordered_json& answer);
  void add_error(const Page& page, std::string_view message);

  /// Answers arrive in the order in which they end. This rewrites them by name and page.
  void put_in_order();

 private:
  struct Record {
    std::uint64_t offset;
    std::size_t size;  ///< Without the newline.
    std::string digest;
  };

  void read_records();
  bool is_torn(const std::string& last_line) const;
  void read_heading(const std::string& line, bool is_last);
  void read_record(const std::string& line, std::uint64_t offset, bool is_last);
  void drop_changed(std::span<const Page> pages);
  /// Whether the file holds any heading, `records_` and nothing else.
  bool is_compact() const;
  void rewrite();

  File file_;
  std::filesystem::path path_;  ///< With links resolved, since rewriting replaces the file.
  std::string fingerprint_;
  std::optional<Table> table_;
  /// Of a table: the first line that the file had.
  std::optional<std::string> found_heading_;
  std::map<PageId, Record> records_;
};

}  // namespace vlm::cli
