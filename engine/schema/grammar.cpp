#include "engine/schema/grammar.h"

#include <algorithm>
#include <span>

namespace vlm::engine::schema {
namespace {

void count_owed(ObjectRule& object) {
  object.owed.assign(object.properties.size() + 1, 0);
  for (Index i = std::ssize(object.properties) - 1; i >= 0; --i) {
    object.owed[i] = object.owed[i + 1] + (object.properties[i].is_written ? 1 : 0);
  }
}

}  // namespace

bool Grammar::takes_others(const ObjectRule& object, int room) const {
  return object.others && fits(object.others->key, room) && fits(object.others->value, room);
}

bool Grammar::can_finish(const ObjectRule& object, Index next, Index count, int room) const {
  const Index fewest = count + object.owed[next];
  if (fewest > object.most) return false;
  if (fewest >= object.least || takes_others(object, room)) return true;
  const auto is_writable = [&](const Property& property) { return fits(property.value, room); };
  return count + std::ranges::count_if(std::span(object.properties).subspan(next), is_writable) >=
         object.least;
}

void Grammar::measure() {
  for (Value& value : values) {
    for (Shape& shape : value.shapes) {
      if (auto* object = std::get_if<ObjectRule>(&shape.rule)) count_owed(*object);
      const auto* string = shape.as<StringRule>();
      if (string != nullptr && string->is_endless()) value.is_endless = true;
    }
  }
  // An empty array or object has a height of 1 whatever it might hold.
  bool has_grown = true;
  for (int height = 0; height <= kDeepestAnswer && (has_grown || height <= 1); ++height) {
    has_grown = false;
    for (Value& value : values) {
      for (Shape& shape : value.shapes) {
        if (shape.height != kImpossible || !is_possible(shape, height)) continue;
        shape.height = height;
        value.height = std::min(value.height, height);
        has_grown = true;
      }
    }
  }
}

bool Grammar::is_possible(const Shape& shape, int height) const {
  if (const auto* literals = shape.as<Literals>()) return !literals->texts.empty();
  if (const auto* number = shape.as<NumberRule>()) return number->count(1) > 0;
  if (const auto* string = shape.as<StringRule>()) return string->is_satisfiable();
  const int room = height - 1;
  if (room < 0) return false;
  if (const auto* array = shape.as<ArrayRule>()) {
    for (Index i = 0; i < std::min<Index>(array->least, std::ssize(array->first) + 1); ++i) {
      if (!fits(array->item(i), room)) return false;
    }
    return array->least <= array->most;
  }
  const auto& object = std::get<ObjectRule>(shape.rule);
  const auto is_no_obstacle = [&](const Property& property) {
    return !property.is_written || fits(property.value, room);
  };
  return object.least <= object.most && std::ranges::all_of(object.properties, is_no_obstacle) &&
         can_finish(object, 0, 0, room);
}

}  // namespace vlm::engine::schema
