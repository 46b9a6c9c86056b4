#include "engine/text/jinja/operators.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "engine/text/jinja/errors.h"
#include "engine/text/jinja/methods.h"
#include "engine/text/jinja/printing.h"
#include "engine/text/jinja/strings.h"

namespace vlm::text::jinja {
namespace {

const List* if_indexed(const Value& value) {
  const List* list = value.if_list();
  return list != nullptr && list->has_indices() ? list : nullptr;
}

std::int64_t integer_arithmetic(std::string_view symbol, std::int64_t left, std::int64_t right) {
  std::int64_t result = 0;
  bool overflows = false;
  if (symbol == "+") {
    overflows = __builtin_add_overflow(left, right, &result);
  } else if (symbol == "-") {
    overflows = __builtin_sub_overflow(left, right, &result);
  } else if (symbol == "*") {
    overflows = __builtin_mul_overflow(left, right, &result);
  } else if (left == std::numeric_limits<std::int64_t>::min()) {
    overflows = true;
  } else {
    // Python rounds a quotient down, not toward zero.
    const bool rounded_up = left % right != 0 && (left < 0) != (right < 0);
    result = symbol == "%" ? left % right + (rounded_up ? right : 0) : left / right - rounded_up;
  }
  if (overflows) unsupported("an integer of more than 64 bits");
  return result;
}

Value number_arithmetic(std::string_view symbol, const Value& left, const Value& right) {
  const double first = left.number();
  const double second = right.number();
  if (second == 0 && (symbol[0] == '/' || symbol == "%")) {
    fail(ErrorCode::BadModel, "division by zero");
  }
  if (symbol == "/") return first / second;
  if (left.is_integer() && right.is_integer()) {
    return integer_arithmetic(symbol, left.integer(), right.integer());
  }
  if (symbol == "+") return first + second;
  if (symbol == "-") return first - second;
  if (symbol == "*") return first * second;
  unsupported(fmt::format("'{}' on floats", symbol));
}

Value concatenate(PromptText left, const PromptText& right) {
  left.append(right);
  return left;
}

Value add_lists(const List& left, const Value& right) {
  const List* other = right.if_list();
  if (other == nullptr || other->kind != left.kind) right.reject("a sequence of the same kind");
  std::vector<Value> items = left.items;
  items.insert(items.end(), other->items.begin(), other->items.end());
  return Value::list(std::move(items), left.kind);
}

Value repeat(const Value& sequence, std::int64_t times) {
  if (!sequence.truthy()) return sequence;
  if (const List* list = sequence.if_list()) {
    Extent extent;
    std::vector<Value> items;
    for (; times > 0; --times) {
      for (const Value& item : list->items) extent.include(items.emplace_back(item));
    }
    return Value::list(std::move(items), list->kind);
  }
  PromptText text;
  for (; times > 0; --times) text.append(sequence.text());
  return text;
}

bool contains(const Value& container, const Value& item) {
  if (container.if_string()) {
    return container.text().find(item.text().view()) != PromptText::npos;
  }
  if (const Dict* dict = container.if_dict()) return dict->find(item) != nullptr;
  const std::vector<Value> items = container.items();
  return std::ranges::find(items, item) != items.end();
}

std::optional<Value> find_item(const Value& object, const Value& key) {
  if (object.is<Undefined>()) object.reject("an object");
  if (object.if_loop() && key.if_string()) return object.if_loop()->attribute(key.text().view());
  if (const Dict* dict = object.if_dict()) {
    if (const Value* value = dict->find(key)) return *value;
  } else if (const Variables* variables = object.if_namespace(); variables && key.if_string()) {
    const auto found = variables->find(key.text().view());
    if (found != variables->end()) return found->second;
  } else if (key.is_integer() && (object.if_string() || object.if_list())) {
    if (object.if_list() && !if_indexed(object)) unsupported("indexing an iterator");
    const std::int64_t length = object.length();
    const std::int64_t index = key.integer() + (key.integer() < 0 ? length : 0);
    if (index < 0 || index >= length) return std::nullopt;
    if (const List* list = object.if_list()) return list->items[index];
    return get_slice(object, index, index + 1, None());
  }
  return std::nullopt;
}

Value missing(const Value& key) { return Undefined{std::string(to_text(key).view())}; }

}  // namespace

Value apply_arithmetic(std::string_view symbol, const Value& left, const Value& right) {
  if (symbol == "~") return concatenate(to_text(left), to_text(right));
  for (const Value* operand : {&left, &right}) {
    // Jinja would escape the other operand as HTML.
    if (operand->if_string() && operand->if_string()->is_safe) {
      unsupported(fmt::format("'{}' on the result of the filter 'safe'", symbol));
    }
  }
  const auto is_sequence = [](const Value& value) {
    return value.if_string() || if_indexed(value);
  };
  if (symbol == "+" && left.if_string()) return concatenate(left.text(), right.text());
  if (symbol == "+" && if_indexed(left)) return add_lists(*left.if_list(), right);
  if (symbol == "*" && is_sequence(left)) return repeat(left, right.integer());
  if (symbol == "*" && is_sequence(right)) return repeat(right, left.integer());
  if (symbol == "%" && left.if_string()) unsupported("formatting with '%'");
  return number_arithmetic(symbol, left, right);
}

bool apply_comparison(std::string_view symbol, const Value& left, const Value& right) {
  if (symbol == "==") return left == right;
  if (symbol == "!=") return left != right;
  if (symbol == "in") return contains(right, left);
  if (symbol == "not in") return !contains(right, left);
  const std::partial_ordering order = compare(left, right);
  if (symbol == "<") return std::is_lt(order);
  if (symbol == "<=") return std::is_lteq(order);
  return symbol == ">" ? std::is_gt(order) : std::is_gteq(order);
}

Value get_attribute(const Value& object, const Value& name) {
  if (auto method = find_method(object, name.text().view())) return *std::move(method);
  if (auto item = find_item(object, name)) return *std::move(item);
  return missing(name);
}

Value get_item(const Value& object, const Value& key) {
  if (auto item = find_item(object, key)) return *std::move(item);
  return key.if_string() ? get_attribute(object, key) : missing(key);
}

Value get_slice(const Value& object, const Value& start, const Value& stop, const Value& step) {
  const List* list = if_indexed(object);
  if (list == nullptr && !object.if_string()) object.reject("a list or string to slice");
  const std::int64_t length = object.length();
  const std::int64_t stride =
      step.is<None>() ? 1 : std::clamp(step.integer(), -length - 1, length + 1);
  if (stride == 0) fail(ErrorCode::BadModel, "a slice has a step of zero");

  const std::int64_t lowest = stride > 0 ? 0 : -1;
  const std::int64_t highest = length + lowest;
  const auto resolve = [&](const Value& bound, std::int64_t fallback) {
    if (bound.is<None>()) return fallback;
    return std::clamp(bound.integer() + (bound.integer() < 0 ? length : 0), lowest, highest);
  };
  const std::int64_t first = resolve(start, stride > 0 ? lowest : highest);
  const std::int64_t end = resolve(stop, stride > 0 ? highest : lowest);
  const auto for_each_index = [&](const auto& take) {
    for (std::int64_t at = first; stride > 0 ? at < end : at > end; at += stride) take(at);
  };

  if (list != nullptr) {
    std::vector<Value> items;
    for_each_index([&](std::int64_t at) { items.push_back(list->items[at]); });
    return Value::list(std::move(items), list->kind);
  }
  const std::vector<std::size_t> bounds = character_bounds(object.text().view());
  PromptText text;
  for_each_index([&](std::int64_t at) { text.append(object.text(), bounds[at], bounds[at + 1]); });
  return text;
}

}  // namespace vlm::text::jinja
