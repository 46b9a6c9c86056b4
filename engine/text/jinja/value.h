#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "engine/text/prompt_text.h"

namespace vlm::text::jinja {

class Value;
class Arguments;

struct Undefined {
  std::string name;  ///< Of what was looked for.
};
struct None {};

struct String {
  PromptText text;
  bool is_safe = false;  ///< Has been through the filter `safe`.
};

/// Python's sequences differ in how they print, compare and test as true.
enum class ListKind {
  List,
  Tuple,
  View,       ///< From range() or a dict's items(), keys() or values().
  Generator,  ///< From a filter such as `map`: always true, has no length, and is read once.
};

struct List;
struct Dict;
struct Loop;
using Function = std::function<Value(const Arguments&)>;
using Variables = std::map<std::string, Value, std::less<>>;

/// A Python value. All are immutable but namespaces, which the interpreter owns, so none is in a
/// cycle. Copies are cheap.
class Value {
 public:
  Value(Undefined undefined = {}) : held_(std::move(undefined)) {}
  Value(None none) : held_(none) {}
  Value(bool boolean) : held_(boolean) {}
  Value(std::int64_t integer) : held_(integer) {}
  Value(double number) : held_(number) {}
  Value(PromptText text, bool is_safe = false);
  Value(const char* text) : Value(PromptText(text)) {}
  explicit Value(std::shared_ptr<const Loop> loop) : held_(std::move(loop)) {}
  explicit Value(Variables* name_space) : held_(name_space) {}

  static Value list(std::vector<Value> items, ListKind kind = ListKind::List);
  /// Of equal keys, the first gives the place and the last the value.
  static Value dict(std::vector<std::pair<Value, Value>> entries);
  static Value function(Function function);

  /// T is Undefined, None, bool, std::int64_t or double.
  template <class T>
  bool is() const {
    return std::holds_alternative<T>(held_);
  }
  /// As in Python, a bool is an integer and an integer is a number.
  bool is_integer() const { return is<bool>() || is<std::int64_t>(); }
  bool is_number() const { return is_integer() || is<double>(); }

  /// Each is null if the value has another type.
  const String* if_string() const { return shared<String>(); }
  const List* if_list() const { return shared<List>(); }
  const Dict* if_dict() const { return shared<Dict>(); }
  const Function* if_function() const { return shared<Function>(); }
  const Loop* if_loop() const { return shared<Loop>(); }
  Variables* if_namespace() const;

  /// Each throws if the value has another type.
  std::int64_t integer() const;
  double number() const;
  const PromptText& text() const;
  const Dict& mapping() const;
  /// What a loop goes through: a list's items, a dict's keys or a string's characters.
  std::vector<Value> items() const;
  std::int64_t length() const;

  bool truthy() const;
  /// In bytes: of the value itself, and with all that it holds.
  std::size_t own_size() const;
  std::size_t total_size() const;
  int depth() const;

  /// Throws an error that says what was `expected` instead of this value.
  [[noreturn]] void reject(std::string_view expected) const;

 private:
  template <class T>
  const T* shared() const {
    const auto* pointer = std::get_if<std::shared_ptr<const T>>(&held_);
    return pointer != nullptr ? pointer->get() : nullptr;
  }

  std::variant<Undefined, None, bool, std::int64_t, double, std::shared_ptr<const String>,
               std::shared_ptr<const List>, std::shared_ptr<const Dict>,
               std::shared_ptr<const Function>, std::shared_ptr<const Loop>, Variables*>
      held_;
};

/// How much a container holds. Bounding it bounds all that walks a value recursively.
struct Extent {
  std::size_t bytes = 0;
  int depth = 1;

  void include(const Value& item);
};

struct List {
  std::vector<Value> items;
  ListKind kind = ListKind::List;
  Extent extent;
  mutable bool was_read = false;

  bool has_indices() const { return kind == ListKind::List || kind == ListKind::Tuple; }
};

struct Dict {
  std::vector<std::pair<Value, Value>> entries;
  Extent extent;

  const Value* find(const Value& key) const;
  /// Its entries as tuples.
  std::vector<Value> pairs() const;
};

/// The variable `loop` in one pass of a loop.
struct Loop {
  std::shared_ptr<const std::vector<Value>> items;
  std::int64_t index = 0;

  Value attribute(std::string_view name) const;
};

bool operator==(const Value& left, const Value& right);
/// Orders two numbers or two strings.
std::partial_ordering compare(const Value& left, const Value& right);

}  // namespace vlm::text::jinja
