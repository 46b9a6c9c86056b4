#include "engine/text/jinja/value.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "engine/text/jinja/errors.h"
#include "engine/text/jinja/limits.h"
#include "engine/text/jinja/strings.h"

namespace vlm::text::jinja {

Value::Value(PromptText text, bool is_safe)
    : held_(std::make_shared<const String>(String{std::move(text), is_safe})) {}

Value Value::list(std::vector<Value> items, ListKind kind) {
  List list{std::move(items), kind};
  for (const Value& item : list.items) list.extent.include(item);
  Value value;
  value.held_ = std::make_shared<const List>(std::move(list));
  return value;
}

Value Value::dict(std::vector<std::pair<Value, Value>> entries) {
  Dict dict;
  dict.entries.reserve(entries.size());
  std::unordered_set<std::string_view> names;  // A user's JSON may have very many.
  for (auto& entry : entries) {
    if (entry.first.depth() > 0) unsupported("a key that is a container");
    dict.extent.include(entry.first);
    dict.extent.include(entry.second);
    auto same = dict.entries.end();
    if (entry.first.if_string() == nullptr || !names.insert(entry.first.text().view()).second) {
      same = std::ranges::find(dict.entries, entry.first, &std::pair<Value, Value>::first);
    }
    if (same == dict.entries.end()) {
      dict.entries.push_back(std::move(entry));
    } else {
      same->second = std::move(entry.second);
    }
  }
  Value value;
  value.held_ = std::make_shared<const Dict>(std::move(dict));
  return value;
}

Value Value::function(Function function) {
  Value value;
  value.held_ = std::make_shared<const Function>(std::move(function));
  return value;
}

Variables* Value::if_namespace() const {
  return is<Variables*>() ? std::get<Variables*>(held_) : nullptr;
}

std::int64_t Value::integer() const {
  if (!is_integer()) reject("an integer");
  return is<bool>() ? std::int64_t{std::get<bool>(held_)} : std::get<std::int64_t>(held_);
}

double Value::number() const {
  if (!is_number()) reject("a number");
  return is<double>() ? std::get<double>(held_) : static_cast<double>(integer());
}

const PromptText& Value::text() const {
  if (if_string() == nullptr) reject("a string");
  return if_string()->text;
}

const Dict& Value::mapping() const {
  if (if_dict() == nullptr) reject("a dict");
  return *if_dict();
}

std::vector<Value> Value::items() const {
  if (const List* list = if_list()) {
    if (list->kind == ListKind::Generator && std::exchange(list->was_read, true)) {
      unsupported("reading a generator twice");
    }
    return list->items;
  }
  std::vector<Value> items;
  if (const Dict* dict = if_dict()) {
    for (const auto& entry : dict->entries) items.push_back(entry.first);
  } else if (const String* string = if_string()) {
    Extent extent;
    const std::vector<std::size_t> bounds = character_bounds(string->text.view());
    for (std::size_t index = 0; index + 1 < bounds.size(); ++index) {
      extent.include(items.emplace_back(string->text.slice(bounds[index], bounds[index + 1])));
    }
  } else if (!is<Undefined>()) {
    reject("something to loop over");
  }
  return items;
}

std::int64_t Value::length() const {
  if (const String* string = if_string()) return character_count(string->text.view());
  if (const Dict* dict = if_dict()) return std::ssize(dict->entries);
  if (const List* list = if_list(); list != nullptr && list->kind != ListKind::Generator) {
    return std::ssize(list->items);
  }
  if (!is<Undefined>()) reject("something with a length");
  return 0;
}

bool Value::truthy() const {
  if (is_number()) return number() != 0;
  if (const String* string = if_string()) return !string->text.empty();
  if (const List* list = if_list())
    return list->kind == ListKind::Generator || !list->items.empty();
  if (const Dict* dict = if_dict()) return !dict->entries.empty();
  return !is<Undefined>() && !is<None>();
}

std::size_t Value::own_size() const {
  if (const String* string = if_string()) return sizeof(String) + string->text.size();
  if (const List* list = if_list()) return list->items.size() * sizeof(Value);
  if (const Dict* dict = if_dict()) return dict->entries.size() * 2 * sizeof(Value);
  return 0;
}

std::size_t Value::total_size() const {
  if (const List* list = if_list()) return list->extent.bytes;
  if (const Dict* dict = if_dict()) return dict->extent.bytes;
  return own_size();
}

int Value::depth() const {
  if (const List* list = if_list()) return list->extent.depth;
  if (const Dict* dict = if_dict()) return dict->extent.depth;
  return 0;
}

void Value::reject(std::string_view expected) const {
  if (const auto* undefined = std::get_if<Undefined>(&held_)) {
    fail(ErrorCode::BadModel, "'{}' is undefined", undefined->name);
  }
  constexpr std::array<std::string_view, std::variant_size_v<decltype(held_)>> kTypeNames = {
      "undefined",  "none",   "a boolean",  "an integer", "a float",    "a string",
      "a sequence", "a dict", "a function", "a loop",     "a namespace"};
  fail(ErrorCode::BadModel, "expected {} but found {}", expected, kTypeNames[held_.index()]);
}

void Extent::include(const Value& item) {
  // What these hold would escape the count.
  if (item.if_function() || item.if_loop()) unsupported("a function or loop inside a container");
  bytes += sizeof(Value) + item.total_size();
  depth = std::max(depth, item.depth() + 1);
  check_depth(depth, kDeepestNesting);
  if (bytes > kLargestValue) {
    fail(ErrorCode::LimitExceeded, "a value is larger than {} MiB", kLargestValue >> 20);
  }
}

const Value* Dict::find(const Value& key) const {
  const auto entry = std::ranges::find(entries, key, &std::pair<Value, Value>::first);
  return entry == entries.end() ? nullptr : &entry->second;
}

std::vector<Value> Dict::pairs() const {
  std::vector<Value> result;
  result.reserve(entries.size());
  for (const auto& [key, value] : entries) {
    result.push_back(Value::list({key, value}, ListKind::Tuple));
  }
  return result;
}

Value Loop::attribute(std::string_view name) const {
  const std::int64_t remaining = std::ssize(*items) - index - 1;
  if (name == "index0") return index;
  if (name == "index") return index + 1;
  if (name == "revindex0") return remaining;
  if (name == "revindex") return remaining + 1;
  if (name == "first") return index == 0;
  if (name == "last") return remaining == 0;
  if (name == "length") return std::int64_t{std::ssize(*items)};
  if (name == "previtem" && index > 0) return (*items)[index - 1];
  if (name == "nextitem" && remaining > 0) return (*items)[index + 1];
  if (name == "depth" || name == "depth0") unsupported("loop.depth");
  return Undefined{std::string(name)};
}

bool operator==(const Value& left, const Value& right) {
  if (left.is_number() && right.is_number()) return std::is_eq(compare(left, right));
  if (left.if_string() && right.if_string()) return left.text().view() == right.text().view();
  if (const List* first = left.if_list(), *second = right.if_list(); first && second) {
    if (!first->has_indices() || !second->has_indices()) unsupported("comparing an iterator");
    return first->kind == second->kind && first->items == second->items;
  }
  if (const Dict* first = left.if_dict(), *second = right.if_dict(); first && second) {
    return first->entries.size() == second->entries.size() &&
           std::ranges::all_of(first->entries, [&](const auto& entry) {
             const Value* other = second->find(entry.first);
             return other != nullptr && *other == entry.second;
           });
  }
  if (left.if_function()) return left.if_function() == right.if_function();
  if (left.if_loop()) return left.if_loop() == right.if_loop();
  if (left.if_namespace()) return left.if_namespace() == right.if_namespace();
  return (left.is<None>() && right.is<None>()) || (left.is<Undefined>() && right.is<Undefined>());
}

std::partial_ordering compare(const Value& left, const Value& right) {
  if (left.if_list() && right.if_list()) unsupported("ordering sequences");
  if (left.if_string()) return left.text().view() <=> right.text().view();
  if (left.is_integer() && right.is_integer()) return left.integer() <=> right.integer();
  return left.number() <=> right.number();
}

}  // namespace vlm::text::jinja
