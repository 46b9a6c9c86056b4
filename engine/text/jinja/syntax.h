#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/text/jinja/value.h"

namespace vlm::text::jinja {

struct Expression {
  /// Each with its operands.
  enum class Kind {
    Literal,
    Variable,
    List,         ///< items
    Tuple,        ///< items
    Dict,         ///< key, value, key, value, ...
    Attribute,    ///< object, name
    Item,         ///< object, key
    Slice,        ///< object, start, stop, step
    Call,         ///< function, arguments
    Filter,       ///< subject, arguments
    Predicate,    ///< subject, arguments
    Not,          ///< operand
    And,          ///< left, right
    Or,           ///< left, right
    Arithmetic,   ///< left, right
    Comparison,   ///< left, right
    Conditional,  ///< condition, if true, if false
    Captured,     ///< The output of a {% set %} or {% filter %} block.
  };

  Kind kind = Kind::Literal;
  std::string name;  ///< Of the variable, function, filter, predicate or operator.
  std::vector<Expression> operands;
  std::vector<std::string> keywords;  ///< The names of the last arguments.
  Value literal;
  int depth = 1;
};

struct Statement;
using Block = std::vector<Statement>;

struct Output {
  Expression value;
};

struct If {
  struct Branch {
    Expression condition;
    Block body;
  };
  std::vector<Branch> branches;
  Block otherwise;
};

/// A target is a variable, a namespace's attribute, or a tuple of targets.
struct For {
  Expression target;
  Expression sequence;
  std::optional<Expression> condition;
  Block body;
  Block otherwise;
};

struct Set {
  Expression target;
  Expression value;
};

/// Renders `body` in a scope of its own, then runs `use`, which sees it as the Captured expression.
struct Capture {
  Block body;
  std::variant<Output, Set> use;
};

struct Macro {
  std::string name;
  std::vector<std::string> parameters;
  std::vector<Expression> defaults;  ///< One for each parameter.
  Block body;
};

enum class Flow { Next, Break, Continue };

struct Statement {
  int line = 0;
  std::variant<Output, If, For, Set, Capture, Macro, Flow> action;
};

}  // namespace vlm::text::jinja
