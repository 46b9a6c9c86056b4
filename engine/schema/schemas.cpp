#include "engine/schema/schemas.h"

#include "engine/schema/compiler.h"
#include "engine/schema/schema_constraint.h"

namespace vlm::engine {

std::unique_ptr<Constraint> Schemas::constrain(std::string_view json_schema) {
  auto compiled = grammar(json_schema);  // First, so that a refusal is quick.
  return std::make_unique<schema::SchemaConstraint>(std::move(compiled), tokens());
}

std::shared_ptr<const schema::Grammar> Schemas::grammar(std::string_view json_schema) {
  std::unique_lock lock(mutex_);
  if (latest_grammar_ && latest_schema_ == json_schema) return latest_grammar_;
  lock.unlock();
  auto compiled = std::make_shared<const schema::Grammar>(schema::compile(json_schema));
  lock.lock();
  latest_schema_ = json_schema;
  return latest_grammar_ = std::move(compiled);
}

std::shared_ptr<const schema::TokenIndex> Schemas::tokens() {
  const std::scoped_lock lock(mutex_);
  if (!tokens_) {
    tokens_ = std::make_shared<const schema::TokenIndex>(tokenizer_, end_tokens_, vocabulary_);
  }
  return tokens_;
}

}  // namespace vlm::engine
