#include "engine/text/jinja/methods.h"

#include <algorithm>

#include "engine/text/jinja/strings.h"

namespace vlm::text::jinja {
namespace {

template <Side Where>
Value strip_method(const Value& self, const Arguments& arguments) {
  const auto [characters] = arguments.bind({{"chars", None()}});
  return strip(self.text(), characters, Where);
}

template <Side Where>
Value has_affix(const Value& self, const Arguments& arguments) {
  const auto [affix] = arguments.bind({{"affix"}});
  const PromptText& text = self.text();
  const auto matches = [&](const Value& candidate) {
    const std::string_view wanted = candidate.text().view();
    return wanted.size() <= text.size() &&
           text.has_at(Where == Side::Left ? 0 : text.size() - wanted.size(), wanted);
  };
  const List* choices = affix.if_list();
  if (choices == nullptr || choices->kind != ListKind::Tuple) return matches(affix);
  return std::ranges::any_of(choices->items, matches);
}

template <PromptText (*Change)(const PromptText&)>
Value change_case(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return Change(self.text());
}

Value title(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return to_title(self.text(), WordStart::AfterNonLetter);
}

Value split_method(const Value& self, const Arguments& arguments) {
  const auto [separator, most] = arguments.bind({{"sep", None()}, {"maxsplit", std::int64_t{-1}}});
  return split(self.text(), separator, most.integer());
}

Value replace_method(const Value& self, const Arguments& arguments) {
  const auto [from, to, most] = arguments.bind({{"old"}, {"new"}, {"count", std::int64_t{-1}}});
  return replace(self.text(), from.text().view(), to.text(), most.integer());
}

Value find(const Value& self, const Arguments& arguments) {
  const auto [wanted] = arguments.bind({{"sub"}});
  const std::string_view text = self.text().view();
  const std::size_t at = self.text().find(wanted.text().view());
  return at == std::string_view::npos ? -1 : character_count(text.substr(0, at));
}

Value join_method(const Value& self, const Arguments& arguments) {
  const auto [parts] = arguments.bind({{"iterable"}});
  return join(parts.items(), self.text());
}

constexpr std::pair<std::string_view, Operation> kStringMethods[] = {
    {"capitalize", change_case<capitalize>},
    {"endswith", has_affix<Side::Right>},
    {"find", find},
    {"join", join_method},
    {"lower", change_case<to_lower>},
    {"lstrip", strip_method<Side::Left>},
    {"replace", replace_method},
    {"rstrip", strip_method<Side::Right>},
    {"split", split_method},
    {"startswith", has_affix<Side::Left>},
    {"strip", strip_method<Side::Both>},
    {"title", title},
    {"upper", change_case<to_upper>},
};

Value get(const Value& self, const Arguments& arguments) {
  const auto [key, fallback] = arguments.bind({{"key"}, {"default", None()}});
  const Value* found = self.mapping().find(key);
  return found != nullptr ? *found : fallback;
}

Value items(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return Value::list(self.mapping().pairs(), ListKind::View);
}

Value keys(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return Value::list(self.items(), ListKind::View);
}

Value values(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  std::vector<Value> result;
  for (const auto& entry : self.mapping().entries) result.push_back(entry.second);
  return Value::list(std::move(result), ListKind::View);
}

constexpr std::pair<std::string_view, Operation> kDictMethods[] = {
    {"get", get}, {"items", items}, {"keys", keys}, {"values", values}};

}  // namespace

std::optional<Value> find_method(const Value& object, std::string_view name) {
  Operation method = nullptr;
  if (object.if_string()) method = find_named(kStringMethods, name);
  if (object.if_dict()) method = find_named(kDictMethods, name);
  if (method == nullptr) return std::nullopt;
  return Value::function(
      [object, method](const Arguments& arguments) { return method(object, arguments); });
}

}  // namespace vlm::text::jinja
