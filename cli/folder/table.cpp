#include "cli/folder/table.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <nlohmann/json.hpp>
#include <set>
#include <span>

#include "cli/folder/csv.h"

namespace vlm::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::array<std::string_view, 2> kFirstColumns = {"image", "page"};
constexpr std::array<std::string_view, 3> kLastColumns = {"error", "digest", "fingerprint"};
constexpr std::string_view kRestColumn = "answer";

/// Gathers the properties of the outermost object, through references and branches.
struct FieldFinder {
  void visit(const Json& schema) {
    if (!visited.insert(&schema).second) return;
    if (!schema.is_object()) {
      has_rest = true;
      return;
    }
    bool leads_on = schema.contains("$ref");
    if (leads_on) follow(schema["$ref"]);
    for (const char* keyword : {"allOf", "anyOf", "oneOf"}) {
      if (!schema.contains(keyword)) continue;
      leads_on = true;
      for (const Json& part : schema[keyword]) visit(part);
    }
    const Json properties = schema.value("properties", Json::object());
    for (const auto& property : properties.items()) add(property.key());
    for (const Json& name : schema.value("required", Json::array())) add(name);

    const bool is_plain_object = schema.value("type", Json()) == "object" && !properties.empty();
    const bool takes_others = schema.value("additionalProperties", Json(false)) != false ||
                              schema.contains("minProperties");
    if (takes_others || !(leads_on || is_plain_object)) has_rest = true;
  }

  void follow(const std::string& reference) {
    const Json::json_pointer path(reference.substr(1));
    if (root.contains(path)) return visit(root[path]);
    has_rest = true;  // Its name is percent-encoded.
  }

  void add(const std::string& name) {
    if (names.insert(name).second) fields.push_back(name);
  }

  const Json& root;
  std::set<const Json*> visited;
  std::set<std::string> names;
  std::vector<std::string> fields;
  bool has_rest = false;
};

std::string cell_of(const Json& value) {
  if (value.is_string()) return defuse(value.get_ref<const std::string&>());
  return value.is_null() ? "" : value.dump();
}

std::vector<std::string> columns_of(std::string_view heading) {
  if (heading.starts_with(kByteOrderMark)) heading.remove_prefix(kByteOrderMark.size());
  return split_csv(heading);
}

}  // namespace

Table::Table(std::string_view json_schema) {
  const Json schema = Json::parse(json_schema);
  FieldFinder finder{schema};
  finder.visit(schema);
  fields_ = std::move(finder.fields);
  has_rest_ = finder.has_rest;

  std::set<std::string> own(kFirstColumns.begin(), kFirstColumns.end());
  own.insert(kLastColumns.begin(), kLastColumns.end());
  if (has_rest_) own.emplace(kRestColumn);
  std::vector<std::string> columns(kFirstColumns.begin(), kFirstColumns.end());
  for (std::string name : fields_) {
    if (own.contains(name)) {
      while (!finder.names.insert(name).second) name.insert(0, "answer.");
    }
    columns.push_back(defuse(name));
  }
  if (has_rest_) columns.emplace_back(kRestColumn);
  columns.insert(columns.end(), kLastColumns.begin(), kLastColumns.end());
  heading_ = std::string(kByteOrderMark) + join_csv(columns);
}

bool Table::is_heading(std::string_view line) {
  const std::vector<std::string> columns = columns_of(line);
  return columns.size() >= kFirstColumns.size() + kLastColumns.size() &&
         std::equal(kFirstColumns.begin(), kFirstColumns.end(), columns.begin()) &&
         std::equal(kLastColumns.rbegin(), kLastColumns.rend(), columns.rbegin());
}

bool Table::is_own_heading(std::string_view line) const {
  return columns_of(line) == columns_of(heading_);
}

std::string Table::row(const Json& record) const {
  std::vector<std::string> cells;
  const auto add_members = [&](const Json& object, const auto& keys) {
    for (const std::string_view key : keys) {
      const auto member = object.find(key);
      cells.push_back(member == object.end() ? "" : cell_of(*member));
    }
  };
  Json answer = Json::parse(record.value("text", "null"));
  add_members(record, kFirstColumns);
  add_members(answer, fields_);
  if (answer.is_object() && !fields_.empty()) {
    for (const std::string& field : fields_) answer.erase(field);
    if (answer.empty()) answer = nullptr;
  }
  if (has_rest_) cells.push_back(cell_of(answer));
  add_members(record, kLastColumns);
  return join_csv(cells);
}

Json Table::record(std::string_view line) {
  const std::vector<std::string> cells = split_csv(line);
  if (cells.size() < kFirstColumns.size() + kLastColumns.size()) return nullptr;
  int page = 0;
  std::from_chars(cells[1].data(), cells[1].data() + cells[1].size(), page);
  const auto last = std::span(cells).last<kLastColumns.size()>();
  return {{"image", undo_defuse(cells[0])},
          {"page", page},
          {last[0].empty() ? "text" : "error", last[0]},
          {"digest", last[1]},
          {"fingerprint", last[2]}};
}

}  // namespace vlm::cli
