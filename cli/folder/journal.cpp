#include "cli/folder/journal.h"

#include <fcntl.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "cli/folder/csv.h"
#include "cli/folder/fingerprint.h"
#include "cli/support/failure.h"
#include "cli/support/text.h"

namespace vlm::cli {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

/// Every record starts so, which tells a torn one of ours from a stranger's text.
constexpr std::string_view kRecordStart = R"({"fingerprint":)";
constexpr std::size_t kLongLineBytes = 16 << 20;

bool starts_as_record(std::string_view line) {
  return line.starts_with(kRecordStart) || kRecordStart.starts_with(line);
}

[[noreturn]] void refuse_foreign(const File& file) {
  fail("{} holds something other than vlm-run's records: choose another --output", file.name());
}

File open_locked(const fs::path& path) {
  File file(path, O_RDWR | O_CREAT | O_APPEND);
  if (!S_ISREG(file.status().st_mode)) {
    fail("--output must be a regular file, so that the run can resume; {} is not", file.name());
  }
  // With no name left, the file has just been replaced by the run that holds its successor.
  if (!file.try_lock() || file.status().st_nlink == 0) {
    fail("another vlm-run is writing {}: let it finish, or choose another --output", file.name());
  }
  return file;
}

}  // namespace

Journal::Journal(const fs::path& path, std::string fingerprint, std::span<const Page> pages,
                 std::optional<Table> table)
    : file_(open_locked(path)),
      path_(fs::canonical(path)),
      fingerprint_(std::move(fingerprint)),
      table_(std::move(table)) {
  read_records();
  drop_changed(pages);
  if (!is_compact()) rewrite();
}

void Journal::read_records() {
  std::string line;
  std::uint64_t offset = 0;
  bool is_in_cell = false;
  file_.read_to_end([&](std::string_view bytes) {
    for (const char byte : bytes) {
      if (table_ && byte == '"') is_in_cell = !is_in_cell;
      if (byte != '\n' || is_in_cell) {
        line += byte;
        // A stranger's file may be one endless line.
        if (line.size() == kLongLineBytes && !found_heading_ && !starts_as_record(line))
          refuse_foreign(file_);
        continue;
      }
      read_record(line, offset, /*is_last=*/false);
      offset += line.size() + 1;
      line.clear();
    }
  });
  read_record(line, offset, /*is_last=*/true);
}

bool Journal::is_torn(const std::string& last_line) const {
  if (!table_) return starts_as_record(last_line) && !Json::accept(last_line);
  const std::vector<std::string> cells = split_csv(last_line);
  return cells.size() < split_csv(*found_heading_).size() ||
         cells.back().size() < fingerprint_.size();
}

void Journal::read_heading(const std::string& line, bool is_last) {
  const bool is_begun = is_last && table_->heading().starts_with(line);
  if (!is_begun && !Table::is_heading(line)) refuse_foreign(file_);
  found_heading_ = line;
}

void Journal::read_record(const std::string& line, std::uint64_t offset, bool is_last) {
  if (trim(line).empty()) return;
  if (table_ && !found_heading_) return read_heading(line, is_last);
  if (is_last && is_torn(line)) return;
  try {
    const Json record = table_ ? Table::record(line) : Json::parse(line);
    const std::string fingerprint = record.at("fingerprint");
    const PageId id{record.at("image"), record.value("page", 0)};
    if (record.contains("error")) return;
    if (!record.at("text").is_string() || fingerprint.size() != fingerprint_.size())
      refuse_foreign(file_);
    if (fingerprint != fingerprint_) {
      fail("{} holds answers made with {}: repeat that command, or choose another --output",
           file_.name(), describe_difference(fingerprint_, fingerprint));
    }
    if (table_ && !table_->is_own_heading(*found_heading_)) refuse_foreign(file_);
    records_[id] = {offset, line.size(), record.at("digest")};
  } catch (const Json::exception&) {
    refuse_foreign(file_);
  }
}

void Journal::drop_changed(std::span<const Page> pages) {
  // A file that cannot be read just now has no digest, and keeps the answers that it has.
  std::map<std::string_view, std::string_view> digests;
  for (const Page& page : pages) {
    if (page.error.empty()) digests.emplace(page.id.image, page.digest);
  }
  std::size_t unchanged = 0;
  const bool had_answers = !records_.empty();
  std::erase_if(records_, [&](const auto& entry) {
    const auto found = digests.find(entry.first.image);
    if (found == digests.end()) return false;
    const bool has_changed = found->second != entry.second.digest;
    if (!has_changed) ++unchanged;
    return has_changed;
  });
  if (had_answers && unchanged == 0) {
    fail("{} holds answers about other images than these: choose another --output", file_.name());
  }
}

bool Journal::is_compact() const {
  if (table_ && found_heading_ != table_->heading()) return false;
  std::uint64_t size = table_ ? table_->heading().size() + 1 : 0;
  for (const auto& [id, record] : records_) {
    size += record.size + 1;
    // A last line that lost its newline ends a byte short of this.
    if (record.offset + record.size >= file_.size()) return false;
  }
  return size == file_.size();
}

void Journal::rewrite() {
  StagedFile staged(path_);
  staged.file().try_lock();
  fchmod(staged.file().descriptor(), file_.status().st_mode & ACCESSPERMS);
  if (table_) staged.file().write(table_->heading() + '\n');
  std::uint64_t offset = staged.file().size();
  for (auto& [id, record] : records_) {
    staged.file().write(file_.read_at(record.offset, record.size) + '\n');
    record.offset = std::exchange(offset, offset + record.size + 1);
  }
  file_ = staged.publish();
}

std::string Journal::text_of_answer(const PageId& id) const {
  const Record& record = records_.at(id);
  return Json::parse(file_.read_at(record.offset, record.size)).at("text");
}

void Journal::add_answer(const Page& page, const Json& answer) {
  Json record{{"fingerprint", fingerprint_}, {"image", page.id.image}};
  if (page.id.page > 0) record["page"] = page.id.page;
  if (!page.digest.empty()) record["digest"] = page.digest;
  record.update(answer);

  const std::string line = table_ ? table_->row(record) : record.dump();
  const std::uint64_t offset = file_.size();
  try {
    file_.write(line + '\n');
    file_.sync();
  } catch (const std::system_error&) {
    file_.truncate(offset);
    throw;
  }
  records_[page.id] = {offset, line.size(), page.digest};
}

void Journal::add_error(const Page& page, std::string_view message) {
  add_answer(page, {{"error", escape_invalid(message)}});
}

void Journal::put_in_order() {
  const auto offset_of = [](const auto& entry) { return entry.second.offset; };
  if (!std::ranges::is_sorted(records_, {}, offset_of)) rewrite();
}

}  // namespace vlm::cli
