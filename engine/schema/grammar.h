#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/schema/number_rule.h"
#include "engine/schema/string_rule.h"

// A compiled schema. Whatever it lets a model write fits the schema; the reverse holds for values
// in its layout. Inside a set, and as a key that the schema does not name, a value is canonical:
// it has one spelling, so that equal values have equal bytes.

namespace vlm::engine::schema {

using ValueId = std::int32_t;

/// Canonical JSON texts, in order.
struct Literals {
  std::vector<std::string> texts;
};

struct ArrayRule {
  std::vector<ValueId> first;
  ValueId rest = 0;
  std::int32_t least = 0;
  std::int32_t most = kUnbounded;
  bool is_set = false;

  ValueId item(Index index) const { return index < std::ssize(first) ? first[index] : rest; }
};

struct Property {
  std::string key;  ///< With its quotes.
  ValueId value = 0;
  bool is_required = false;  ///< By the schema.
  bool is_written = false;   ///< Always: it is required, or tells the branches of a oneOf apart.
};

/// Its properties come in order, and then any others.
struct ObjectRule {
  struct Others {
    ValueId key;
    ValueId value;
  };

  std::vector<Property> properties;
  std::optional<Others> others;
  std::int32_t least = 0;
  std::int32_t most = kUnbounded;
  /// For each property and for the end, how many from there on are always written.
  std::vector<std::int32_t> owed;
};

/// The height of what has no value.
inline constexpr int kImpossible = kDeepestAnswer + 1;

/// One of a value's alternatives.
struct Shape {
  std::variant<Literals, NumberRule, StringRule, ArrayRule, ObjectRule> rule;
  int height = kImpossible;  ///< The fewest levels of arrays and objects that it can do with.

  template <class Rule>
  const Rule* as() const {
    return std::get_if<Rule>(&rule);
  }
};

struct Value {
  std::vector<Shape> shapes;
  int height = kImpossible;
  bool is_canonical = false;
  bool is_endless = false;  ///< It may be any string, so no set can use it up.
};

struct Grammar {
  static constexpr ValueId kRoot = 0;

  std::vector<Value> values;
  bool has_patterns = false;

  /// `room` is how many more levels the answer may nest.
  bool fits(ValueId value, int room) const { return values[value].height <= room; }
  bool takes_others(const ObjectRule& object, int room) const;
  /// Whether an object with `count` members can be finished from its property `next` on.
  bool can_finish(const ObjectRule& object, Index next, Index count, int room) const;

  /// Works out what follows from the rules: `owed`, the heights and `is_endless`.
  void measure();

 private:
  bool is_possible(const Shape& shape, int height) const;
};

}  // namespace vlm::engine::schema
