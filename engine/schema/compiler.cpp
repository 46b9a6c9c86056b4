#include "engine/schema/compiler.h"

#include <algorithm>
#include <set>
#include <utility>

#include "engine/schema/proofs.h"
#include "engine/schema/scalars.h"

namespace vlm::engine::schema {
namespace {

/// In units of Effort, for its memory.
constexpr Index kShapeCost = 60;

/// An anyOf or oneOf.
struct Branching {
  const Json* branches;
  bool is_exclusive;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 sees a pointer in `<=> 0`.
  auto operator<=>(const Branching&) const = default;
};

/// All that is asked of a value, with $ref and allOf followed.
struct Demands {
  Conjunction terms;
  std::vector<Branching> branchings;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 sees a pointer in `<=> 0`.
  auto operator<=>(const Demands&) const = default;
};

const Json* member(const Json& object, std::string_view key) {
  const auto found = object.find(key);
  return found == object.end() ? nullptr : &*found;
}

/// Takes each branch of each branching in turn, together with the keywords beside it, until only
/// plain keywords are left. Those merge into one shape for each type.
class Compiler {
 public:
  explicit Compiler(std::string_view text) : document_(text) {}

  Grammar compile() && {
    value_for({&document_.root()}, {});
    // A value's shapes ask for further values, so no recursion follows the schema's.
    while (grammar_.values.size() < wanted_.size()) {
      const Demands& demands = *wanted_[grammar_.values.size()].demands;
      Value value{.is_canonical = demands.terms.is_canonical};
      add_shapes(demands, value.shapes, 0);
      grammar_.values.push_back(std::move(value));
    }
    grammar_.has_patterns = scalars_.has_patterns();
    for (const OneOf& one_of : one_ofs_) check_exclusive(one_of);
    grammar_.measure();
    check_satisfiable();
    return std::move(grammar_);
  }

 private:
  struct Wanted {
    const Demands* demands;
    const Json* place;
  };
  struct OneOf {
    const Json* place;
    std::size_t value;
    std::vector<std::size_t> starts;  ///< Of each branch among the value's shapes, and the end.
  };

  void check_depth(const Json& place, int depth) const {
    if (depth <= kDeepestSchema) return;
    document_.refuse(place, "it refers to itself with no array or object between",
                     ErrorCode::InvalidArgument);
  }

  void add_demands(const Json& schema, Demands& demands, int depth) {
    check_depth(schema, depth);
    effort_.spend(4 + std::ssize(schema) +
                  (std::ssize(demands.terms.schemas) + std::ssize(demands.branchings)) / 8);
    const auto add_new = [](auto& list, auto item) {
      if (std::ranges::count(list, item) == 0) list.push_back(item);
    };
    const auto [checked, is_new] = says_anything_.try_emplace(&schema);
    if (is_new) checked->second = document_.check(schema);
    if (checked->second) add_new(demands.terms.schemas, &schema);
    if (const Json* reference = member(schema, "$ref")) {
      add_demands(document_.follow(*reference), demands, depth + 1);
    }
    if (const Json* parts = member(schema, "allOf")) {
      for (const Json& part : *parts) add_demands(part, demands, depth + 1);
    }
    if (const Json* any = member(schema, "anyOf"))
      add_new(demands.branchings, Branching{any, false});
    if (const Json* one = member(schema, "oneOf"))
      add_new(demands.branchings, Branching{one, true});
  }

  ValueId value_for(const std::vector<const Json*>& schemas, Conjunction terms) {
    Demands demands{std::move(terms)};
    for (const Json* schema : schemas) add_demands(*schema, demands, 0);
    const auto [entry, is_new] = ids_.emplace(std::move(demands), wanted_.size());
    if (is_new)
      wanted_.push_back({&entry->first, schemas.empty() ? &document_.root() : schemas[0]});
    return entry->second;
  }

  void add_shapes(const Demands& demands, std::vector<Shape>& shapes, int depth) {
    effort_.spend(kShapeCost + 8 * std::ssize(demands.terms.schemas));
    if (demands.branchings.empty()) return add_plain_shapes(demands.terms, shapes);

    const auto [branches, is_exclusive] = demands.branchings.back();
    check_depth(*branches, depth);
    OneOf one_of{branches, grammar_.values.size(), {shapes.size()}};
    for (const Json& branch : *branches) {
      Demands taken = demands;
      taken.branchings.pop_back();
      add_demands(branch, taken, 0);
      add_shapes(taken, shapes, depth + 1);
      one_of.starts.push_back(shapes.size());
      if (std::ssize(shapes) <= kMostMembers) continue;
      document_.refuse(*branches, fmt::format("it has over {} alternatives", kMostMembers),
                       ErrorCode::LimitExceeded);
    }
    if (is_exclusive) one_ofs_.push_back(std::move(one_of));
  }

  void add_plain_shapes(const Conjunction& terms, std::vector<Shape>& shapes) {
    if (std::ranges::any_of(terms.schemas, &Json::is_boolean)) return;  // Only false is kept.
    const auto add = [&](auto rule) {
      effort_.spend(kShapeCost);
      shapes.push_back({std::move(rule)});
    };
    if (auto literals = scalars_.literals(terms)) return add(std::move(*literals));
    Literals words;
    if (terms.allows("boolean")) words.texts = {"false", "true"};
    if (terms.allows("null")) words.texts.emplace_back("null");
    std::ranges::sort(words.texts);
    if (!words.texts.empty()) add(std::move(words));
    if (terms.allows("integer")) add(scalars_.number_rule(terms));
    if (terms.allows("string")) add(scalars_.string_rule(terms));
    if (terms.allows("array")) add(array_rule(terms));
    if (terms.allows("object")) add(object_rule(terms));
  }

  ArrayRule array_rule(const Conjunction& terms) {
    ArrayRule rule{.least = terms.least("minItems"), .most = terms.most("maxItems")};
    for (const Json* is_unique : terms.all("uniqueItems")) rule.is_set |= is_unique->get<bool>();
    const auto item = [&](std::size_t index) {
      std::vector<const Json*> schemas;
      for (const Json* schema : terms.schemas) {
        const Json* first = member(*schema, "prefixItems");
        const bool is_listed = first != nullptr && index < first->size();
        if (const Json* found = is_listed ? &(*first)[index] : member(*schema, "items")) {
          schemas.push_back(found);
        }
      }
      return value_for(schemas, {.is_canonical = terms.is_canonical || rule.is_set});
    };
    for (const Json* first : terms.all("prefixItems")) {
      if (rule.is_set) document_.refuse(*first, "it is not enforced together with uniqueItems");
      while (rule.first.size() < first->size()) rule.first.push_back(item(rule.first.size()));
    }
    rule.rest = item(rule.first.size());
    return rule;
  }

  ObjectRule object_rule(const Conjunction& terms) {
    ObjectRule rule{.least = terms.least("minProperties"), .most = terms.most("maxProperties")};
    std::vector<std::string_view> names;
    std::set<std::string_view> known;
    std::set<std::string_view> required;
    const auto add_name = [&](std::string_view name) {
      effort_.spend((8 + std::ssize(names) / 64) * std::ssize(terms.schemas) +
                    std::ssize(name) / 8);
      if (known.insert(name).second) names.push_back(name);
    };
    for (const Json* properties : terms.all("properties")) {
      for (const auto& entry : properties->get_ref<const Json::object_t&>()) add_name(entry.first);
    }
    for (const Json* list : terms.all("required")) {
      for (const Json& name : *list)
        add_name(*required.insert(name.get_ref<const std::string&>()).first);
    }

    for (const std::string_view name : names) {
      const ValueId value =
          value_for(schemas_of(terms, name), {.is_canonical = terms.is_canonical});
      const bool is_required = required.contains(name);
      rule.properties.push_back({Json(name).dump(), value, is_required, is_required});
    }
    if (terms.is_canonical) std::ranges::sort(rule.properties, {}, &Property::key);
    rule.others = others(terms, std::ssize(names), rule.least);
    return rule;
  }

  static std::vector<const Json*> schemas_of(const Conjunction& terms, std::string_view name) {
    std::vector<const Json*> schemas;
    for (const Json* schema : terms.schemas) {
      const Json* properties = member(*schema, "properties");
      const Json* found = properties != nullptr ? member(*properties, name) : nullptr;
      if (found == nullptr) found = member(*schema, "additionalProperties");
      if (found != nullptr) schemas.push_back(found);
    }
    return schemas;
  }

  /// A schema that lists properties and is silent on others gets no others: nobody asked for them.
  std::optional<ObjectRule::Others> others(const Conjunction& terms, Index named, Index least) {
    Conjunction key{.is_key = true, .is_canonical = true};
    const std::vector<const Json*> key_schemas = terms.all("propertyNames");
    std::vector<const Json*> schemas;
    for (const Json* schema : terms.schemas) {
      const Json* patterns = member(*schema, "patternProperties");
      if (patterns != nullptr && !patterns->empty()) {
        if (patterns->size() > 1) document_.refuse(*patterns, "only one pattern is enforced");
        key.key_patterns.push_back(patterns);
        schemas.push_back(&patterns->front());
      } else if (const Json* additional = member(*schema, "additionalProperties")) {
        schemas.push_back(additional);
      }
    }
    for (const auto& rules : {key_schemas, key.key_patterns}) {
      if (named == 0 || rules.empty()) continue;
      document_.refuse(*rules[0], "it is not enforced together with properties or required");
    }

    const bool is_closed = std::ranges::any_of(schemas, [](const Json* s) { return *s == false; });
    const bool is_asked = !schemas.empty() || terms.all("properties").empty() || least > named;
    if (is_closed || !is_asked) return std::nullopt;
    if (terms.is_canonical) {
      // Their order is free, so equal objects could differ in their bytes.
      const auto typed = std::ranges::find_if(schemas, &Json::is_object);
      if (typed == schemas.end()) return std::nullopt;
      document_.refuse(**typed, "it is not enforced inside an array with uniqueItems");
    }
    return {{value_for(key_schemas, key), value_for(schemas, {})}};
  }

  void check_exclusive(const OneOf& one_of) {
    std::vector<Shape>& shapes = grammar_.values[one_of.value].shapes;
    const std::vector<std::size_t>& starts = one_of.starts;
    for (std::size_t branch = 0; branch + 1 < starts.size(); ++branch) {
      for (std::size_t ours = starts[branch]; ours < starts[branch + 1]; ++ours) {
        for (std::size_t theirs = starts.front(); theirs < starts.back(); ++theirs) {
          const bool is_same_branch = theirs >= starts[branch] && theirs < starts[branch + 1];
          if (is_same_branch || tell_apart(grammar_, shapes[ours], shapes[theirs], effort_))
            continue;
          document_.refuse(*one_of.place,
                           "oneOf is enforced only where types, constants or a discriminator "
                           "property tell its branches apart: use anyOf");
        }
      }
    }
  }

  void check_satisfiable() {
    if (!grammar_.fits(Grammar::kRoot, kDeepestAnswer)) {
      document_.refuse(*wanted_[find_obstacle(grammar_, Grammar::kRoot)].place,
                       "no value that can be written satisfies it", ErrorCode::InvalidArgument);
    }
    for (std::size_t value = 0; value < wanted_.size(); ++value) {
      for (const Shape& shape : grammar_.values[value].shapes) {
        if (has_enough_members(grammar_, shape, effort_)) continue;
        document_.refuse(*wanted_[value].place,
                         "there may be too few different values for its minItems or minProperties");
      }
    }
  }

  Document document_;
  Effort effort_;
  ScalarCompiler scalars_{document_, effort_};
  std::map<const Json*, bool> says_anything_;
  std::map<Demands, ValueId> ids_;
  std::vector<Wanted> wanted_;  ///< By ValueId.
  std::vector<OneOf> one_ofs_;
  Grammar grammar_;
};

}  // namespace

Grammar compile(std::string_view json_schema) { return Compiler(json_schema).compile(); }

}  // namespace vlm::engine::schema
