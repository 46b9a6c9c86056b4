#include "engine/text/jinja/parser.h"

#include <utility>

#include "engine/text/jinja/errors.h"
#include "engine/text/jinja/expression_parser.h"
#include "engine/text/jinja/limits.h"
#include "engine/text/unicode.h"

namespace vlm::text::jinja {
namespace {

using Action = decltype(Statement::action);

class Parser {
 public:
  explicit Parser(std::string_view source) : reader_(lex(source)) {}

  Block run() {
    try {
      Block block;
      while (reader_.peek().kind != Lexeme::Kind::End) block.push_back(statement());
      return block;
    } catch (const Error& error) {
      fail_at_line(reader_.peek().line, error);
    }
  }

 private:
  Statement statement() {
    const DepthGuard guard(depth_, kDeepestNesting);
    const int line = reader_.peek().line;
    if (reader_.peek().kind == Lexeme::Kind::Text) {
      return {line, Output{literal(PromptText(reader_.take().text))}};
    }
    if (reader_.accept("{{")) {
      Output output{expression()};
      reader_.expect("}}");
      return {line, std::move(output)};
    }
    reader_.expect("{%");
    Action action = tag(reader_.expect_name());
    reader_.expect("%}");
    return {line, std::move(action)};
  }

  /// Each of these reads up to the last "%}" of its statement.
  Action tag(const std::string& name) {
    if (name == "if") return if_statement();
    if (name == "for") return for_statement();
    if (name == "set") return set_statement();
    if (name == "macro") return macro();
    if (name == "filter") {
      Output use{more_filters(expressions_.filter(captured()))};
      return Capture{isolated_body("endfilter"), std::move(use)};
    }
    if (name == "generation") return Capture{isolated_body("endgeneration"), Output{captured()}};
    if (name == "break" || name == "continue") {
      if (!in_loop_) fail(ErrorCode::BadModel, "'{}' is outside a loop", name);
      return name == "break" ? Flow::Break : Flow::Continue;
    }
    if (name.starts_with("end") || name == "else" || name == "elif") {
      fail(ErrorCode::BadModel, "'{}' is out of place", name);
    }
    unsupported(fmt::format("the tag '{}'", name));
  }

  If if_statement() {
    If statement;
    do {
      Expression condition = expressions_.tuple_of(&ExpressionParser::disjunction);
      statement.branches.push_back({std::move(condition), body({"endif", "elif", "else"})});
    } while (reader_.accept("elif"));
    if (reader_.accept("else")) statement.otherwise = body({"endif"});
    reader_.expect("endif");
    return statement;
  }

  For for_statement() {
    For loop{expressions_.tuple_of(&ExpressionParser::target)};
    reader_.expect("in");
    loop.sequence = expressions_.tuple_of(&ExpressionParser::disjunction);
    if (reader_.accept("if")) loop.condition = expressions_.conditional();
    if (reader_.sees("recursive")) unsupported("a recursive loop");
    const bool was_in_loop = std::exchange(in_loop_, true);
    loop.body = body({"endfor", "else"});
    in_loop_ = was_in_loop;
    if (reader_.accept("else")) loop.otherwise = body({"endfor"});
    reader_.expect("endfor");
    return loop;
  }

  Action set_statement() {
    Expression target = expressions_.tuple_of(&ExpressionParser::target);
    if (reader_.accept("=")) return Set{std::move(target), expression()};
    Set use{std::move(target), more_filters(captured())};
    return Capture{isolated_body("endset"), std::move(use)};
  }

  Macro macro() {
    Macro result{reader_.expect_name()};
    reader_.expect("(");
    reader_.read_list(")", [&] {
      const std::string& name = result.parameters.emplace_back(reader_.expect_name());
      result.defaults.push_back(reader_.accept("=") ? expressions_.conditional()
                                                    : literal(Undefined{name}));
    });
    result.body = isolated_body("endmacro");
    return result;
  }

  /// Closes the tag at hand, and reads on until one of `ends` is the next lexeme.
  Block body(std::initializer_list<std::string_view> ends) {
    reader_.expect("%}");
    Block block;
    while (!reader_.sees("{%") || !reader_.sees_any(ends, 1)) {
      if (reader_.peek().kind == Lexeme::Kind::End) reader_.reject(*ends.begin());
      block.push_back(statement());
    }
    reader_.take();
    return block;
  }

  /// A body that `break` and `continue` cannot leave, with its `end`.
  Block isolated_body(std::string_view end) {
    const bool was_in_loop = std::exchange(in_loop_, false);
    Block block = body({end});
    in_loop_ = was_in_loop;
    reader_.take();
    return block;
  }

  Expression more_filters(Expression subject) {
    while (reader_.accept("|")) subject = expressions_.filter(std::move(subject));
    return subject;
  }

  Expression expression() { return expressions_.tuple_of(&ExpressionParser::conditional); }
  static Expression captured() { return {Expression::Kind::Captured}; }

  LexemeReader reader_;
  ExpressionParser expressions_{reader_};
  int depth_ = 0;
  bool in_loop_ = false;
};

}  // namespace

Block parse(std::string_view source) {
  if (source.size() > kLongestTemplate) {
    fail(ErrorCode::LimitExceeded, "the model's chat template is longer than {} MiB",
         kLongestTemplate >> 20);
  }
  if (!is_utf8(source)) fail(ErrorCode::BadModel, "the model's chat template is not valid UTF-8");
  return Parser(source).run();
}

}  // namespace vlm::text::jinja
