#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace vlm::text::jinja {

struct Lexeme {
  enum class Kind {
    Text,    ///< Outside tags, with white space already trimmed.
    Symbol,  ///< An operator, a bracket or one of {{ }} {% %}
    Name,
    Number,
    String,  ///< With its escapes resolved.
    End,
  };

  Kind kind = Kind::End;
  std::string text;
  int line = 0;
};

/// Lexes as Jinja does with trim_blocks and lstrip_blocks. The last lexeme is an End.
std::vector<Lexeme> lex(std::string_view source);

}  // namespace vlm::text::jinja
