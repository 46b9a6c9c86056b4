#include <algorithm>
#include <set>

#include "engine/text/jinja/errors.h"
#include "engine/text/jinja/filters.h"
#include "engine/text/jinja/operators.h"
#include "engine/text/jinja/predicates.h"
#include "engine/text/jinja/printing.h"
#include "engine/text/jinja/strings.h"

namespace vlm::text::jinja {
namespace {

Value generator(std::vector<Value> items) {
  return Value::list(std::move(items), ListKind::Generator);
}

/// `path` is none for the item itself, an index, or names and indices joined by dots.
Value follow(Value item, const Value& path) {
  if (path.is<None>()) return item;
  if (!path.if_string()) return get_item(item, path);
  for (const Value& part : split(path.text(), ".", -1).items()) {
    const bool is_index = part.text().view().find_first_not_of("0123456789") == PromptText::npos;
    item = get_item(item, is_index ? apply_filter("int", part, {}) : part);
  }
  return item;
}

Value sort_key(const Value& item, const Value& path, const Value& case_sensitive) {
  const Value key = follow(item, path);
  return key.if_string() && !case_sensitive.truthy() ? to_lower(key.text()) : key;
}

std::vector<Value> sorted(const std::vector<Value>& items, const Value& path,
                          const Value& case_sensitive, bool descending) {
  std::vector<std::pair<Value, const Value*>> keyed;
  keyed.reserve(items.size());
  for (const Value& item : items) keyed.emplace_back(sort_key(item, path, case_sensitive), &item);
  std::ranges::stable_sort(keyed, [&](const auto& left, const auto& right) {
    const std::partial_ordering order = compare(left.first, right.first);
    if (order == std::partial_ordering::unordered) unsupported("sorting NaN");
    return descending ? std::is_gt(order) : std::is_lt(order);
  });
  std::vector<Value> result(items.size());
  std::ranges::transform(keyed, result.begin(), [](const auto& entry) { return *entry.second; });
  return result;
}

/// Splits off the name of a filter or test, and the arguments after it.
Arguments arguments_after(const Arguments& arguments, std::size_t name_index) {
  const std::vector<Value>& given = arguments.positional;
  return {given[name_index].text().view(),
          {given.begin() + static_cast<std::ptrdiff_t>(name_index) + 1, given.end()},
          arguments.named};
}

/// These filters take any false value, such as none, for an empty sequence.
std::vector<Value> items_if_any(const Value& subject) {
  return subject.truthy() ? subject.items() : std::vector<Value>();
}

template <bool Keep, bool ByAttribute>
Value select(const Value& subject, const Arguments& arguments) {
  constexpr std::size_t kNameIndex = ByAttribute ? 1 : 0;
  if (ByAttribute && arguments.positional.empty()) {
    fail(ErrorCode::BadModel, "'{}' needs an attribute", arguments.callee);
  }
  const bool has_test = arguments.positional.size() > kNameIndex;
  const Arguments test = has_test ? arguments_after(arguments, kNameIndex) : Arguments();
  std::vector<Value> items = items_if_any(subject);
  std::erase_if(items, [&](const Value& item) {
    const Value tested = ByAttribute ? follow(item, arguments.positional[0]) : item;
    return (has_test ? apply_predicate(test.callee, tested, test) : tested.truthy()) != Keep;
  });
  return generator(std::move(items));
}

Value map(const Value& subject, const Arguments& arguments) {
  std::vector<Value> items = items_if_any(subject);
  if (arguments.positional.empty()) {
    const auto [path, fallback] = arguments.bind({{"attribute"}, {"default", None()}});
    for (Value& item : items) {
      item = follow(item, path);
      if (item.is<Undefined>() && !fallback.is<None>()) item = fallback;
    }
  } else {
    const Arguments filter = arguments_after(arguments, 0);
    // Over a string's characters, which are strings again, only the arguments would end it.
    if (filter.callee == "map") unsupported("mapping with the filter 'map'");
    Extent extent;
    for (Value& item : items) extent.include(item = apply_filter(filter.callee, item, filter));
  }
  return generator(std::move(items));
}

Value joined(const Value& subject, const Arguments& arguments) {
  const auto [separator, path] = arguments.bind({{"d", ""}, {"attribute", None()}});
  std::vector<Value> items = subject.items();
  for (Value& item : items) item = to_text(follow(item, path));
  return join(items, to_text(separator));
}

template <bool Last>
Value end_item(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  const std::vector<Value> items = subject.items();
  if (items.empty()) return Undefined{std::string(arguments.callee)};
  return Last ? items.back() : items.front();
}

template <bool Greatest>
Value extreme(const Value& subject, const Arguments& arguments) {
  const auto [case_sensitive, path] =
      arguments.bind({{"case_sensitive", false}, {"attribute", None()}});
  const std::vector<Value> items = sorted(subject.items(), path, case_sensitive, Greatest);
  return items.empty() ? Undefined{std::string(arguments.callee)} : items.front();
}

Value list(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return Value::list(subject.items());
}

Value pairs(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return generator(subject.is<Undefined>() ? std::vector<Value>() : subject.mapping().pairs());
}

Value reverse(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  if (subject.if_string()) return get_slice(subject, None(), None(), std::int64_t{-1});
  std::vector<Value> items = subject.items();
  std::ranges::reverse(items);
  const bool was_generator = subject.if_list() && subject.if_list()->kind == ListKind::Generator;
  return Value::list(std::move(items), was_generator ? ListKind::List : ListKind::Generator);
}

Value sort(const Value& subject, const Arguments& arguments) {
  const auto [descending, case_sensitive, path] =
      arguments.bind({{"reverse", false}, {"case_sensitive", false}, {"attribute", None()}});
  return Value::list(sorted(subject.items(), path, case_sensitive, descending.truthy()));
}

Value sort_dict(const Value& subject, const Arguments& arguments) {
  const auto [case_sensitive, by, descending] =
      arguments.bind({{"case_sensitive", false}, {"by", "key"}, {"reverse", false}});
  const std::int64_t column = by.text().view() == "value" ? 1 : 0;
  return Value::list(
      sorted(subject.mapping().pairs(), column, case_sensitive, descending.truthy()));
}

Value sum(const Value& subject, const Arguments& arguments) {
  auto [path, total] = arguments.bind({{"attribute", None()}, {"start", std::int64_t{0}}});
  if (!total.is_number()) total.reject("a number");
  for (const Value& item : subject.items())
    total = apply_arithmetic("+", total, follow(item, path));
  return total;
}

Value unique(const Value& subject, const Arguments& arguments) {
  const auto [case_sensitive, path] =
      arguments.bind({{"case_sensitive", false}, {"attribute", None()}});
  const auto is_less = [](const Value& left, const Value& right) {
    return std::is_lt(compare(left, right));
  };
  std::set<Value, decltype(is_less)> seen;
  std::vector<Value> items;
  for (const Value& item : subject.items()) {
    if (seen.insert(sort_key(item, path, case_sensitive)).second) items.push_back(item);
  }
  return generator(std::move(items));
}

constexpr std::pair<std::string_view, Operation> kSequenceFilters[] = {
    {"dictsort", sort_dict},
    {"first", end_item<false>},
    {"items", pairs},
    {"join", joined},
    {"last", end_item<true>},
    {"list", list},
    {"map", map},
    {"max", extreme<true>},
    {"min", extreme<false>},
    {"reject", select<false, false>},
    {"rejectattr", select<false, true>},
    {"reverse", reverse},
    {"select", select<true, false>},
    {"selectattr", select<true, true>},
    {"sort", sort},
    {"sum", sum},
    {"unique", unique},
};

}  // namespace

Operation find_sequence_filter(std::string_view name) { return find_named(kSequenceFilters, name); }

}  // namespace vlm::text::jinja
