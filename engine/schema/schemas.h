#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "base/integers.h"
#include "engine/sampling/constraint.h"

namespace vlm::text {
class Tokenizer;
}

namespace vlm::engine {

namespace schema {
struct Grammar;
class TokenIndex;
}  // namespace schema

/// Holds one model's answers to JSON schemas. It does no work until the first is asked for. Any
/// number of threads may use one at once.
class Schemas {
 public:
  /// `tokenizer` and `end_tokens` must outlive it. The model has `vocabulary` logits.
  Schemas(const text::Tokenizer& tokenizer, std::span<const TokenId> end_tokens, Index vocabulary)
      : tokenizer_(tokenizer), end_tokens_(end_tokens), vocabulary_(vocabulary) {}

  /// For one JSON value that fits the schema. Refuses a schema that it cannot enforce.
  std::unique_ptr<Constraint> constrain(std::string_view json_schema);

 private:
  std::shared_ptr<const schema::Grammar> grammar(std::string_view json_schema);
  std::shared_ptr<const schema::TokenIndex> tokens();

  const text::Tokenizer& tokenizer_;
  std::span<const TokenId> end_tokens_;
  Index vocabulary_;
  std::mutex mutex_;
  std::shared_ptr<const schema::TokenIndex> tokens_;
  std::string latest_schema_;  ///< A folder asks for the same one with every image.
  std::shared_ptr<const schema::Grammar> latest_grammar_;
};

}  // namespace vlm::engine
