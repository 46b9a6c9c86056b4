#include "engine/text/jinja/json.h"

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "base/cancellation.h"
#include "base/error.h"
#include "engine/text/jinja/limits.h"

namespace vlm::text::jinja {
namespace {

/// Leaves room for the lists and dicts of the conversation around it.
constexpr std::size_t kDeepestJson = kDeepestNesting - 8;

/// Takes nlohmann's events. Its own documents either sort an object's keys or search them linearly.
class Builder {
 public:
  explicit Builder(std::string_view what) : what_(what) {}

  bool null() { return add(None()); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) {
    return value > INT64_MAX ? add(static_cast<double>(value))
                             : add(static_cast<std::int64_t>(value));
  }
  bool number_float(double value, const std::string&) { return add(value); }
  bool string(const std::string& text) { return add(PromptText(text, Origin::User)); }
  bool key(const std::string& text) { return string(text); }
  static bool binary(const nlohmann::json::binary_t&) { return false; }

  bool start_array(std::size_t) {
    if (open_.size() > kDeepestJson) {
      fail(ErrorCode::LimitExceeded, "{} nests deeper than {} levels", what_, kDeepestJson);
    }
    open_.emplace_back();
    return true;
  }
  bool end_array() { return add(Value::list(close())); }

  bool start_object(std::size_t size) { return start_array(size); }
  bool end_object() {
    const std::vector<Value> items = close();
    std::vector<std::pair<Value, Value>> entries;
    for (std::size_t at = 0; at < items.size(); at += 2) {
      entries.emplace_back(items[at], items[at + 1]);
    }
    return add(Value::dict(std::move(entries)));
  }

  bool parse_error(std::size_t position, const std::string&, const nlohmann::json::exception&) {
    fail(ErrorCode::InvalidArgument, "{} is not valid JSON: see byte {}", what_, position);
  }

  Value result() { return close().front(); }

 private:
  bool add(Value value) {
    throw_if_cancelled();
    open_.back().push_back(std::move(value));
    return true;
  }

  std::vector<Value> close() {
    std::vector<Value> items = std::move(open_.back());
    open_.pop_back();
    return items;
  }

  std::string_view what_;
  /// The items so far of the document and of each open container. An object's keys are among them.
  std::vector<std::vector<Value>> open_{1};
};

}  // namespace

Value from_json(std::string_view json, std::string_view what) {
  constexpr std::size_t kMostMebibytes = 8;
  if (json.size() > kMostMebibytes << 20) {
    fail(ErrorCode::LimitExceeded, "{} is longer than {} MiB", what, kMostMebibytes);
  }
  Builder builder(what);
  nlohmann::json::sax_parse(json, &builder);
  return builder.result();
}

bool is_json(std::string_view text) {
  // The library would skip a byte order mark, and stop at a zero.
  return !text.starts_with('\xEF') && text.find('\0') == std::string_view::npos &&
         nlohmann::json::accept(text);
}

Value member(const Value& value, std::string_view key) {
  const Dict* dict = value.if_dict();
  const Value* found = dict != nullptr ? dict->find(PromptText(key)) : nullptr;
  return found != nullptr ? *found : Value();
}

}  // namespace vlm::text::jinja
