#include "engine/text/jinja/evaluator.h"

#include <algorithm>
#include <iterator>

#include "engine/text/jinja/filters.h"
#include "engine/text/jinja/limits.h"
#include "engine/text/jinja/operators.h"
#include "engine/text/jinja/predicates.h"

namespace vlm::text::jinja {
namespace {

using Kind = Expression::Kind;

Value look_up(const std::string& name, const Scope& innermost) {
  for (const Scope* scope = &innermost; scope != nullptr; scope = scope->outer.get()) {
    const auto found = scope->variables.find(name);
    if (found != scope->variables.end()) return found->second;
  }
  return Undefined{name};
}

Value make_dict(std::vector<Value> keys_and_values) {
  std::vector<std::pair<Value, Value>> entries;
  for (std::size_t at = 0; at < keys_and_values.size(); at += 2) {
    entries.emplace_back(std::move(keys_and_values[at]), std::move(keys_and_values[at + 1]));
  }
  return Value::dict(std::move(entries));
}

Value call(const Expression& expression, std::vector<Value> operands) {
  const Value& subject = operands.front();
  Arguments arguments{expression.name};
  auto named = operands.end() - std::ssize(expression.keywords);
  std::move(operands.begin() + 1, named, std::back_inserter(arguments.positional));
  for (const std::string& keyword : expression.keywords) {
    arguments.named.emplace_back(keyword, std::move(*named++));
  }

  if (expression.kind == Kind::Filter) return apply_filter(expression.name, subject, arguments);
  if (expression.kind == Kind::Predicate) {
    return apply_predicate(expression.name, subject, arguments);
  }
  if (subject.is<Undefined>()) unsupported(fmt::format("calling '{}'", expression.name));
  if (subject.if_function() == nullptr) subject.reject("a function");
  return (*subject.if_function())(arguments);
}

Value apply(const Expression& expression, std::vector<Value> operands) {
  switch (expression.kind) {
    case Kind::List: return Value::list(std::move(operands));
    case Kind::Tuple: return Value::list(std::move(operands), ListKind::Tuple);
    case Kind::Dict: return make_dict(std::move(operands));
    case Kind::Attribute: return get_attribute(operands[0], operands[1]);
    case Kind::Item: return get_item(operands[0], operands[1]);
    case Kind::Slice: return get_slice(operands[0], operands[1], operands[2], operands[3]);
    case Kind::Not: return !operands[0].truthy();
    case Kind::Arithmetic: return apply_arithmetic(expression.name, operands[0], operands[1]);
    case Kind::Comparison: return apply_comparison(expression.name, operands[0], operands[1]);
    default: return call(expression, std::move(operands));
  }
}

/// Roughly how many bytes of its operands an operation reads.
std::size_t bytes_read(const Expression& expression, const std::vector<Value>& operands) {
  const Value& first = operands.front();
  if (expression.kind == Kind::Comparison) {
    const std::size_t right = operands[1].total_size();
    return expression.name.ends_with("in") ? right : std::min(first.total_size(), right);
  }
  const bool is_lookup = expression.kind == Kind::Attribute || expression.kind == Kind::Item;
  const bool is_instant = is_lookup || expression.kind == Kind::Predicate ||
                          (expression.kind == Kind::Filter && expression.name == "length");
  return is_instant && first.if_list() ? 0 : first.own_size();
}

}  // namespace

Value Evaluator::evaluate(const Expression& expression, const Scope& scope) {
  const DepthGuard guard = descend();
  const std::vector<Expression>& operands = expression.operands;
  switch (expression.kind) {
    case Kind::Literal: return expression.literal;
    case Kind::Variable: return look_up(expression.name, scope);
    case Kind::Captured: return scope.captured;
    case Kind::Conditional:
      return evaluate(operands[evaluate(operands[0], scope).truthy() ? 1 : 2], scope);
    case Kind::And:
    case Kind::Or: {
      const Value left = evaluate(operands[0], scope);
      return left.truthy() == (expression.kind == Kind::Or) ? left : evaluate(operands[1], scope);
    }
    default: break;
  }

  std::vector<Value> values;
  values.reserve(operands.size());
  for (const Expression& operand : operands) values.push_back(evaluate(operand, scope));
  if (!values.empty()) charge(bytes_read(expression, values));
  Value result = apply(expression, std::move(values));
  charge(result.own_size());
  return result;
}

DepthGuard Evaluator::descend() {
  charge(kBytesPerStep);
  return {depth_, kDeepestEvaluation};
}

void Evaluator::charge(std::size_t bytes) {
  steps_ += bytes / kBytesPerStep;
  if (steps_ > kMostSteps) {
    fail(ErrorCode::LimitExceeded, "rendering takes more than {} steps", kMostSteps);
  }
}

}  // namespace vlm::text::jinja
