#pragma once

#include <initializer_list>
#include <string_view>

#include "engine/text/jinja/lexeme_reader.h"
#include "engine/text/jinja/syntax.h"

namespace vlm::text::jinja {

/// Recursive descent with Jinja's precedence. The methods are listed from the loosest binding.
class ExpressionParser {
 public:
  explicit ExpressionParser(LexemeReader& reader) : reader_(reader) {}

  using Rule = Expression (ExpressionParser::*)();
  /// One `rule`, or several with commas between them.
  Expression tuple_of(Rule rule);
  Expression conditional();
  Expression disjunction();
  /// `subject` through one filter, whose name comes next.
  Expression filter(Expression subject);
  Expression target();

 private:
  Expression conjunction();
  Expression negation();
  Expression comparison();
  Expression sum();
  Expression concatenation();
  Expression product();
  Expression filtered();
  Expression signed_term();
  Expression term();
  Expression primary();

  Expression chain(Expression::Kind kind, std::initializer_list<std::string_view> symbols,
                   Rule operand);
  Expression predicate(Expression subject);
  Expression subscript(Expression object);
  Expression number();
  Expression bracketed(Expression::Kind kind, std::string_view closing);
  void add_arguments(Expression& call);

  LexemeReader& reader_;
  int depth_ = 0;
};

Expression literal(Value value);

}  // namespace vlm::text::jinja
