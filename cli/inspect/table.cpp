#include "cli/inspect/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <vector>

#include "cli/support/text.h"

namespace vlm::inspect {
namespace {

using Row = std::vector<std::string>;
using Rows = std::vector<Row>;

/// `alignment` has < or > for each column. A blank line follows.
std::string lay_out(const Rows& rows, std::string_view alignment) {
  constexpr std::size_t kWidestPadding = 100;
  std::vector<std::size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], std::min(row[column].size(), kWidestPadding));
    }
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string cell = one_line(row[column]);
      line += alignment[column] == '>' ? fmt::format("{:>{}}  ", cell, widths[column])
                                       : fmt::format("{:<{}}  ", cell, widths[column]);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text + '\n';
}

/// To three figures, with the unit for the power of 1,000.
std::string in_units(double value, const std::array<std::string_view, 5>& units) {
  std::size_t power = 0;
  for (; value >= 999.5 && power + 1 < units.size(); ++power) value /= 1000;
  return fmt::format("{:.3g}{}", value, units[power]);
}

std::string size(const Json& bytes) { return in_units(bytes, {" B", " kB", " MB", " GB", " TB"}); }
std::string amount(const Json& count) { return in_units(count, {"", " k", " M", " B", " T"}); }

std::string text_of(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

void append(std::string& list, std::string_view item) {
  list.append(list.empty() ? "" : ", ").append(item);
}

std::string describe_layers(const Json& layers) {
  std::string mixers;
  for (const auto& [name, count] : layers["mixers"].items())
    append(mixers, count.dump() + " " + name);
  const std::string mtp =
      layers["mtp"] > 0 ? fmt::format(" ({} for MTP)", layers["mtp"].dump()) : "";
  return fmt::format("{}{}: {}", layers["count"].dump(), mtp, mixers);
}

void add_quantization(const Json& config, Rows& rows) {
  if (config.is_null()) return;
  std::string text = config["method"];
  if (config["bits"] > 0) {
    append(text,
           fmt::format("{} in {} bits", text_of(config["quant_type"]), config["bits"].dump()));
    append(text,
           config["group_size"] > 0 ? "groups of " + config["group_size"].dump() : "whole rows");
    append(text, config["sym"] ? "symmetric" : "asymmetric");
  }
  for (const char* flag : {"desc_act", "double_quant", "lm_head_quantized"}) {
    if (config[flag]) append(text, flag);
  }
  rows.push_back({"Quantization", text});
  if (config["zeros_convention"] != "none")
    rows.push_back({"Zero points", config["zeros_convention"]});
  if (const std::string storage = config["quant_storage"]; !storage.empty()) {
    rows.push_back({"Stored as", storage});
  }

  constexpr std::size_t kShown = 4;
  const Json& modules = config["modules_to_not_convert"];
  std::string list;
  for (std::size_t index = 0; index < std::min(modules.size(), kShown); ++index) {
    append(list, text_of(modules[index]));
  }
  if (modules.size() > kShown) list += fmt::format(" and {} more", modules.size() - kShown);
  if (!modules.empty()) rows.push_back({"Not converted", list});
}

std::string summary_table(const Json& report) {
  Rows rows{{"Model", report["model"]}};
  if (!report["mmproj"].is_null()) rows.push_back({"Vision file", report["mmproj"]});
  std::string family = report["family"];
  if (report["family"] != report["architecture"])
    family += " (" + text_of(report["architecture"]) + ")";
  if (report["vision"].is_boolean()) append(family, report["vision"] ? "with vision" : "text only");
  rows.push_back({"Family", family});
  for (const Json& reason : report["missing"]) rows.push_back({"Cannot run", reason});
  for (const Json& warning : report["warnings"]) rows.push_back({"Warning", warning});
  if (const Json& layers = report["layers"]; !layers.is_null()) {
    rows.push_back({"Layers", describe_layers(layers)});
    if (layers["moe"] > 0) {
      rows.push_back(
          {"Experts", fmt::format("{} of {} a token, in {} layers; {} layers are dense",
                                  layers["experts_per_token"].dump(), layers["experts"].dump(),
                                  layers["moe"].dump(), layers["dense_ffn"].dump())});
    }
    rows.push_back({"Context", report["context"].dump() + " tokens"});
  }
  add_quantization(report["quantization_config"], rows);
  return lay_out(rows, "<<");
}

Row total_row(const std::string& name, const Json& total) {
  std::string types;
  for (const auto& [type, bytes] : total["types"].items()) {
    append(types, total["types"].size() > 1 ? type + " " + size(bytes) : type);
  }
  return {name, total["tensors"].dump(), amount(total["parameters"]), size(total["bytes"]), types};
}

std::string role_table(const Json& report) {
  Rows rows{{"Role", "Tensors", "Parameters", "Size", "Types"}};
  for (const auto& [role, total] : report["roles"].items()) {
    if (role != "Unknown") rows.push_back(total_row(role, total));
  }
  rows.push_back(total_row("Total", report["total"]));
  return lay_out(rows, "<>>><");
}

std::string cost_table(const Json& memory, const Json& decode) {
  std::string fits = memory["fits"];
  std::string speed = fmt::format(
      "at most {:.1f} tokens/s: {} a token at {}/s", decode["tokens_per_second"].get<double>(),
      size(decode["bytes_per_token"]), size(decode["bytes_per_second"]));
  if (fits != "yes") speed += ", if it were all in memory";
  if (fits == "streaming") {
    fits =
        fmt::format("with experts read from disk; the rest needs {}", size(memory["least_bytes"]));
  }
  return lay_out(
      {{"Memory", fmt::format("{}: {} of weights, {} of {} cache for {} tokens, {} to work in",
                              size(memory["total_bytes"]), size(memory["weights_bytes"]),
                              size(memory["state_bytes"]), text_of(memory["cache_format"]),
                              memory["context"].dump(), size(memory["working_bytes"]))},
       {"Fits", fmt::format("{} ({} available)", fits, size(memory["available_bytes"]))},
       {"Decode", speed}},
      "<<");
}

void add_keys(const std::string& prefix, const Json& object, Rows& rows) {
  constexpr std::size_t kLongestValue = 100;
  for (const auto& [key, value] : object.items()) {
    if (value.is_object() && !value.empty()) {
      add_keys(prefix + key + ".", value, rows);
      continue;
    }
    const std::string text = value.dump();
    rows.push_back(
        {prefix + key, text.size() > kLongestValue ? text.substr(0, kLongestValue) + "..." : text});
  }
}

std::string tensor_table(const Json& tensors) {
  Rows rows{{"Tensor", "Type", "Shape", "Size", "Role"}};
  for (const Json& tensor : tensors) {
    const std::string role = tensor["role"];
    rows.push_back({tensor["name"], tensor["type"], tensor["shape"].dump(), size(tensor["bytes"]),
                    tensor["used"] || role == "Unknown" ? role : role + " (not used)"});
  }
  return lay_out(rows, "<<<><");
}

}  // namespace

std::string as_tables(const Json& report) {
  std::string text = summary_table(report) + role_table(report);
  if (!report["memory"].is_null()) text += cost_table(report["memory"], report["decode"]);
  if (report.contains("metadata")) {
    Rows rows{{"Key", "Value"}};
    add_keys("", report["metadata"], rows);
    text += lay_out(rows, "<<");
  }
  if (report.contains("tensors")) text += tensor_table(report["tensors"]);
  text.pop_back();
  return text;
}

std::string one_line(std::string_view text) {
  std::string line = cli::escape_controls(text);
  std::ranges::replace(line, '\n', ' ');
  return line;
}

}  // namespace vlm::inspect
