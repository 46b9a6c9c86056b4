#include "engine/schema/proofs.h"

#include <algorithm>
#include <set>
#include <string_view>

namespace vlm::engine::schema {
namespace {

/// How deep into arrays and objects a count of values looks.
constexpr int kCountedLevels = 4;

bool is_of_type(const Shape& shape, std::string_view text) {
  switch (text[0]) {
    case '"': return shape.as<StringRule>() != nullptr;
    case '[': return shape.as<ArrayRule>() != nullptr;
    case '{': return shape.as<ObjectRule>() != nullptr;
    case 't':
    case 'f':
    case 'n': return false;
    default: return shape.as<NumberRule>() != nullptr;
  }
}

/// Whether their types or their constants keep them from having a value in common.
bool are_disjoint(const Shape& a, const Shape& b, Effort& effort) {
  effort.spend(1);
  const auto* literals = a.as<Literals>();
  const auto* others = b.as<Literals>();
  if (literals == nullptr) {
    return others != nullptr ? are_disjoint(b, a, effort) : a.rule.index() != b.rule.index();
  }
  effort.spend(std::ssize(literals->texts));
  return std::ranges::none_of(literals->texts, [&](const std::string& text) {
    return others != nullptr ? std::ranges::binary_search(others->texts, text)
                             : is_of_type(b, text);
  });
}

bool are_disjoint(const Value& a, const Value& b, Effort& effort) {
  return std::ranges::all_of(a.shapes, [&](const Shape& ours) {
    return std::ranges::all_of(
        b.shapes, [&](const Shape& theirs) { return are_disjoint(ours, theirs, effort); });
  });
}

bool tell_objects_apart(const Grammar& grammar, ObjectRule& ours, const ObjectRule& theirs,
                        Effort& effort) {
  Property* discriminator = nullptr;
  for (const Property& other : theirs.properties) {
    effort.spend(1 + std::ssize(ours.properties) / 8);
    const auto own = std::ranges::find(ours.properties, other.key, &Property::key);
    if (own == ours.properties.end()) {
      if (other.is_required && !ours.others) return true;
    } else if (are_disjoint(grammar.values[own->value], grammar.values[other.value], effort)) {
      if (own->is_written || other.is_required) return true;
      const bool is_writable = !grammar.values[own->value].shapes.empty();
      if (discriminator == nullptr && is_writable) discriminator = &*own;
    }
  }
  if (discriminator != nullptr) discriminator->is_written = true;
  return discriminator != nullptr;
}

/// The values that every instance of the shape holds.
std::vector<ValueId> needed_parts(const Shape& shape) {
  std::vector<ValueId> parts;
  if (const auto* array = shape.as<ArrayRule>()) {
    for (Index i = 0; i < std::min<Index>(array->least, std::ssize(array->first) + 1); ++i) {
      parts.push_back(array->item(i));
    }
  } else if (const auto* object = shape.as<ObjectRule>()) {
    for (const Property& property : object->properties) {
      if (property.is_written) parts.push_back(property.value);
    }
  }
  return parts;
}

/// At least so many values exist, up to `enough`.
Index count_values(const Grammar& grammar, ValueId value, Index enough, int levels,
                   Effort& effort) {
  std::set<std::string_view> texts;
  Index most = 0;
  for (const Shape& shape : grammar.values[value].shapes) {
    effort.spend(1);
    if (shape.height == kImpossible) continue;
    Index count = 1;
    if (const auto* literals = shape.as<Literals>()) {
      effort.spend(std::ssize(literals->texts));
      texts.insert(literals->texts.begin(), literals->texts.end());
      count = std::ssize(texts);
    } else if (const auto* number = shape.as<NumberRule>()) {
      count = number->count(enough);
    } else if (const auto* string = shape.as<StringRule>()) {
      count = string->count(enough, effort);
    } else if (levels > 0) {
      std::vector<ValueId> parts = needed_parts(shape);
      const auto* array = shape.as<ArrayRule>();
      if (array != nullptr && array->least == 0 && array->most > 0) parts = {array->item(0)};
      for (const ValueId part : parts) {
        const Index ways = count_values(grammar, part, enough, levels - 1, effort);
        count = std::clamp(count * ways, count, enough);
      }
    }
    most = std::max(most, count);
  }
  return std::min(most, enough);
}

}  // namespace

bool tell_apart(const Grammar& grammar, Shape& ours, const Shape& theirs, Effort& effort) {
  auto* object = std::get_if<ObjectRule>(&ours.rule);
  const auto* other = theirs.as<ObjectRule>();
  if (object != nullptr && other != nullptr) {
    return tell_objects_apart(grammar, *object, *other, effort);
  }
  return are_disjoint(ours, theirs, effort);
}

bool has_enough_members(const Grammar& grammar, const Shape& shape, Effort& effort) {
  const auto has = [&](ValueId value, Index wanted) {
    return wanted < 2 || count_values(grammar, value, wanted, kCountedLevels, effort) == wanted;
  };
  if (shape.height == kImpossible) return true;
  if (const auto* array = shape.as<ArrayRule>()) {
    return !array->is_set || has(array->rest, array->least);
  }
  const auto* object = shape.as<ObjectRule>();
  return object == nullptr || !object->others || has(object->others->key, object->least);
}

ValueId find_obstacle(const Grammar& grammar, ValueId value) {
  // The count ends the search in a value that needs itself.
  for (int level = 0; level < kDeepestAnswer; ++level) {
    const std::vector<Shape>& shapes = grammar.values[value].shapes;
    if (shapes.size() != 1) break;
    const std::vector<ValueId> parts = needed_parts(shapes[0]);
    const auto obstacle = std::ranges::find_if(
        parts, [&](ValueId part) { return !grammar.fits(part, kDeepestAnswer); });
    if (obstacle == parts.end()) break;
    value = *obstacle;
  }
  return value;
}

}  // namespace vlm::engine::schema
