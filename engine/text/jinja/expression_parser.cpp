#include "engine/text/jinja/expression_parser.h"

#include <algorithm>
#include <charconv>

#include "engine/text/jinja/errors.h"
#include "engine/text/jinja/limits.h"

namespace vlm::text::jinja {
namespace {

using Kind = Expression::Kind;

void add_operand(Expression& parent, Expression operand) {
  parent.depth = std::max(parent.depth, operand.depth + 1);
  check_depth(parent.depth, kDeepestEvaluation);
  parent.operands.push_back(std::move(operand));
}

template <class... Operands>
Expression node(Kind kind, std::string name, Operands... operands) {
  Expression expression{kind, std::move(name)};
  (add_operand(expression, std::move(operands)), ...);
  return expression;
}

template <class Number>
Expression parse_number(std::string_view digits) {
  Number value = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc()) {
    unsupported(fmt::format("the number {}", digits));
  }
  return literal(value);
}

}  // namespace

Expression literal(Value value) { return {.literal = std::move(value)}; }

Expression ExpressionParser::tuple_of(Rule rule) {
  Expression first = (this->*rule)();
  if (!reader_.sees(",")) return first;
  Expression tuple = node(Kind::Tuple, "", std::move(first));
  while (reader_.accept(",") && !reader_.sees_any({")", "}}", "%}"})) {
    add_operand(tuple, (this->*rule)());
  }
  return tuple;
}

Expression ExpressionParser::conditional() {
  const DepthGuard guard(depth_, kDeepestNesting);
  Expression result = disjunction();
  while (reader_.accept("if")) {
    Expression condition = disjunction();
    Expression otherwise = reader_.accept("else") ? conditional() : literal(Undefined{"else"});
    result =
        node(Kind::Conditional, "", std::move(condition), std::move(result), std::move(otherwise));
  }
  return result;
}

Expression ExpressionParser::disjunction() {
  return chain(Kind::Or, {"or"}, &ExpressionParser::conjunction);
}

Expression ExpressionParser::conjunction() {
  return chain(Kind::And, {"and"}, &ExpressionParser::negation);
}

Expression ExpressionParser::negation() {
  if (!reader_.accept("not")) return comparison();
  const DepthGuard guard(depth_, kDeepestNesting);
  return node(Kind::Not, "", negation());
}

Expression ExpressionParser::comparison() {
  const auto sees_operator = [&] {
    return reader_.sees_any({"==", "!=", "<", "<=", ">", ">=", "in"}) ||
           (reader_.sees("not") && reader_.sees("in", 1));
  };
  Expression left = sum();
  if (!sees_operator()) return left;
  std::string symbol = reader_.accept("not") ? "not " : "";
  symbol += reader_.take().text;
  Expression right = sum();
  if (sees_operator()) unsupported("a chain of comparisons");
  return node(Kind::Comparison, std::move(symbol), std::move(left), std::move(right));
}

Expression ExpressionParser::sum() {
  return chain(Kind::Arithmetic, {"+", "-"}, &ExpressionParser::concatenation);
}

Expression ExpressionParser::concatenation() {
  return chain(Kind::Arithmetic, {"~"}, &ExpressionParser::product);
}

Expression ExpressionParser::product() {
  return chain(Kind::Arithmetic, {"*", "/", "//", "%"}, &ExpressionParser::filtered);
}

Expression ExpressionParser::filtered() {
  Expression result = signed_term();
  while (reader_.sees_any({"|", "is"})) {
    result = reader_.take().text == "|" ? filter(std::move(result)) : predicate(std::move(result));
  }
  if (reader_.sees("**")) unsupported("the operator '**'");
  return result;
}

Expression ExpressionParser::signed_term() {
  if (!reader_.sees_any({"-", "+"})) return term();
  const DepthGuard guard(depth_, kDeepestNesting);
  const std::int64_t sign = reader_.take().text == "-" ? -1 : 1;
  return node(Kind::Arithmetic, "*", literal(sign), signed_term());
}

Expression ExpressionParser::term() {
  Expression result = primary();
  while (true) {
    if (reader_.accept("[")) {
      result = subscript(std::move(result));
    } else if (reader_.sees("(")) {
      std::string name = result.name;
      result = node(Kind::Call, std::move(name), std::move(result));
      add_arguments(result);
    } else if (!reader_.accept(".")) {
      return result;
    } else if (reader_.peek().kind == Lexeme::Kind::Number) {
      result = node(Kind::Item, "", std::move(result), number());
    } else {
      const std::string name = reader_.expect_name();
      result = node(Kind::Attribute, name, std::move(result), literal(PromptText(name)));
    }
  }
}

Expression ExpressionParser::primary() {
  if (reader_.peek().kind == Lexeme::Kind::Number) return number();
  if (reader_.peek().kind == Lexeme::Kind::String) {
    PromptText text;
    while (reader_.peek().kind == Lexeme::Kind::String) text.append(reader_.take().text);
    return literal(std::move(text));
  }
  if (reader_.accept("[")) return bracketed(Kind::List, "]");
  if (reader_.accept("{")) return bracketed(Kind::Dict, "}");
  if (reader_.accept("(")) {
    Expression inner =
        reader_.sees(")") ? node(Kind::Tuple, "") : tuple_of(&ExpressionParser::conditional);
    reader_.expect(")");
    return inner;
  }
  if (reader_.peek().kind != Lexeme::Kind::Name) reader_.reject("an expression");
  const std::string& name = reader_.take().text;
  if (name == "true" || name == "True") return literal(true);
  if (name == "false" || name == "False") return literal(false);
  if (name == "none" || name == "None") return literal(None());
  return node(Kind::Variable, name);
}

Expression ExpressionParser::target() {
  Expression result = term();
  const auto is_variable = [](const Expression& part) { return part.kind == Kind::Variable; };
  const bool valid =
      is_variable(result) || (result.kind == Kind::Attribute && is_variable(result.operands[0])) ||
      (result.kind == Kind::Tuple && std::ranges::all_of(result.operands, is_variable));
  if (!valid) fail(ErrorCode::BadModel, "only variables and namespaces can be assigned to");
  return result;
}

Expression ExpressionParser::filter(Expression subject) {
  Expression result = node(Kind::Filter, reader_.expect_name(), std::move(subject));
  if (reader_.sees("(")) add_arguments(result);
  return result;
}

Expression ExpressionParser::chain(Kind kind, std::initializer_list<std::string_view> symbols,
                                   Rule operand) {
  Expression result = (this->*operand)();
  while (reader_.sees_any(symbols)) {
    const std::string& symbol = reader_.take().text;
    result = node(kind, symbol, std::move(result), (this->*operand)());
  }
  return result;
}

Expression ExpressionParser::predicate(Expression subject) {
  const bool negated = reader_.accept("not");
  Expression result = node(Kind::Predicate, reader_.expect_name(), std::move(subject));
  const bool sees_word = reader_.peek().kind != Lexeme::Kind::Symbol;
  if (reader_.sees("(")) {
    add_arguments(result);
  } else if (sees_word ? !reader_.sees_any({"else", "or", "and"}) : reader_.sees_any({"[", "{"})) {
    add_operand(result, term());
  }
  return negated ? node(Kind::Not, "", std::move(result)) : std::move(result);
}

Expression ExpressionParser::subscript(Expression object) {
  const auto bound = [&] { return reader_.sees_any({":", "]"}) ? literal(None()) : conditional(); };
  if (reader_.sees("]")) reader_.reject("an index");
  Expression result = node(Kind::Item, "", std::move(object), bound());
  if (reader_.accept(":")) {
    result.kind = Kind::Slice;
    add_operand(result, bound());
    add_operand(result, reader_.accept(":") ? bound() : literal(None()));
  }
  reader_.expect("]");
  return result;
}

Expression ExpressionParser::number() {
  const std::string& digits = reader_.take().text;
  const bool is_whole = digits.find_first_of(".eE") == std::string::npos;
  return is_whole ? parse_number<std::int64_t>(digits) : parse_number<double>(digits);
}

Expression ExpressionParser::bracketed(Kind kind, std::string_view closing) {
  Expression result = node(kind, "");
  reader_.read_list(closing, [&] {
    add_operand(result, conditional());
    if (kind != Kind::Dict) return;
    reader_.expect(":");
    add_operand(result, conditional());
  });
  return result;
}

void ExpressionParser::add_arguments(Expression& call) {
  reader_.expect("(");
  reader_.read_list(")", [&] {
    if (reader_.sees_any({"*", "**"})) unsupported("unpacking arguments with '*'");
    if (reader_.sees("=", 1) || !call.keywords.empty()) {
      call.keywords.push_back(reader_.expect_name());
      reader_.expect("=");
    }
    add_operand(call, conditional());
  });
}

}  // namespace vlm::text::jinja
