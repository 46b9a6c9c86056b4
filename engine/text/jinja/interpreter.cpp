#include "engine/text/jinja/interpreter.h"

#include <deque>
#include <memory>

#include "engine/text/jinja/errors.h"
#include "engine/text/jinja/evaluator.h"
#include "engine/text/jinja/globals.h"
#include "engine/text/jinja/printing.h"

namespace vlm::text::jinja {
namespace {

using SharedScope = std::shared_ptr<Scope>;

SharedScope inner_scope(const SharedScope& outer) {
  return std::make_shared<Scope>(Scope{.outer = outer});
}

class Interpreter {
 public:
  PromptText render(const Block& block, Variables variables) {
    variables.merge(global_functions(namespaces_));
    try {
      return capture(block, std::make_shared<Scope>(Scope{std::move(variables)}));
    } catch (const Error& error) {
      fail_at_line(line_, error);
    }
  }

 private:
  PromptText capture(const Block& block, const SharedScope& scope) {
    PromptText output;
    run(block, scope, output);
    return output;
  }

  Flow run(const Block& block, const SharedScope& scope, PromptText& output) {
    const DepthGuard guard = evaluator_.descend();
    for (const Statement& statement : block) {
      line_ = statement.line;
      const Flow flow = std::visit([&](const auto& action) { return run(action, scope, output); },
                                   statement.action);
      if (flow != Flow::Next) return flow;
    }
    return Flow::Next;
  }

  static Flow run(Flow flow, const SharedScope&, PromptText&) { return flow; }

  Flow run(const Output& statement, const SharedScope& scope, PromptText& output) {
    const PromptText text = to_text(evaluator_.evaluate(statement.value, *scope));
    evaluator_.charge(text.size());
    output.append(text);
    return Flow::Next;
  }

  Flow run(const If& statement, const SharedScope& scope, PromptText& output) {
    for (const If::Branch& branch : statement.branches) {
      if (evaluator_.evaluate(branch.condition, *scope).truthy()) {
        return run(branch.body, scope, output);
      }
    }
    return run(statement.otherwise, scope, output);
  }

  Flow run(const For& loop, const SharedScope& scope, PromptText& output) {
    const auto scope_for = [&](const Value& item) {
      SharedScope inner = inner_scope(scope);
      assign(loop.target, item, *inner);
      return inner;
    };
    std::vector<Value> items = evaluator_.evaluate(loop.sequence, *scope).items();
    evaluator_.charge(items.size() * sizeof(Value));
    if (const auto& condition = loop.condition) {
      std::erase_if(items, [&](const Value& item) {
        return !evaluator_.evaluate(*condition, *scope_for(item)).truthy();
      });
    }
    const auto passes = std::make_shared<const std::vector<Value>>(std::move(items));
    // Jinja runs the else block unless some pass reached the end of the body.
    bool completed_a_pass = false;
    for (std::int64_t index = 0; index < std::ssize(*passes); ++index) {
      const SharedScope inner = scope_for((*passes)[index]);
      inner->variables["loop"] = Value(std::make_shared<const Loop>(Loop{passes, index}));
      const Flow flow = run(loop.body, inner, output);
      if (flow == Flow::Break) break;
      completed_a_pass |= flow == Flow::Next;
    }
    return completed_a_pass ? Flow::Next : run(loop.otherwise, inner_scope(scope), output);
  }

  Flow run(const Set& statement, const SharedScope& scope, PromptText&) {
    assign(statement.target, evaluator_.evaluate(statement.value, *scope), *scope);
    return Flow::Next;
  }

  Flow run(const Capture& statement, const SharedScope& scope, PromptText& output) {
    scope->captured = capture(statement.body, inner_scope(scope));
    return std::visit([&](const auto& use) { return run(use, scope, output); }, statement.use);
  }

  Flow run(const Macro& macro, const SharedScope& scope, PromptText&) {
    // The scope holds the macro, so the macro must not hold the scope.
    scope->variables[macro.name] =
        Value::function([this, &macro, home = std::weak_ptr(scope)](const Arguments& arguments) {
          return call(macro, home.lock(), arguments);
        });
    return Flow::Next;
  }

  Value call(const Macro& macro, const SharedScope& home, const Arguments& arguments) {
    if (!home) unsupported("calling a macro outside the block that defines it");
    const std::vector<std::string_view> names(macro.parameters.begin(), macro.parameters.end());
    const std::vector<const Value*> given = arguments.match(names);
    const SharedScope scope = inner_scope(home);
    for (std::size_t index = 0; index < given.size(); ++index) {
      scope->variables[macro.parameters[index]] =
          given[index] ? *given[index] : evaluator_.evaluate(macro.defaults[index], *scope);
    }
    const int calling_line = line_;
    PromptText output = capture(macro.body, scope);
    line_ = calling_line;
    return output;
  }

  void assign(const Expression& target, const Value& value, Scope& scope) {
    if (target.kind == Expression::Kind::Variable) {
      scope.variables[target.name] = value;
    } else if (target.kind == Expression::Kind::Attribute) {
      const Value object = evaluator_.evaluate(target.operands[0], scope);
      if (object.if_namespace() == nullptr) object.reject("a namespace");
      (*object.if_namespace())[target.name] = value;
    } else {
      const std::vector<Value> items = value.items();
      if (items.size() != target.operands.size()) {
        fail(ErrorCode::BadModel, "expected {} values to unpack but found {}",
             target.operands.size(), items.size());
      }
      for (std::size_t at = 0; at < items.size(); ++at)
        assign(target.operands[at], items[at], scope);
    }
  }

  Evaluator evaluator_;
  std::deque<Variables> namespaces_;
  int line_ = 1;
};

}  // namespace

PromptText render(const Block& block, Variables variables) {
  return Interpreter().render(block, std::move(variables));
}

}  // namespace vlm::text::jinja
