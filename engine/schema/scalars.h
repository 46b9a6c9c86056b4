#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/schema/document.h"
#include "engine/schema/grammar.h"

namespace vlm::engine::schema {

/// Checked schemas that one value must all fit.
struct Conjunction {
  std::vector<const Json*> schemas;
  /// For a key: the patternProperties that it falls under.
  std::vector<const Json*> key_patterns;
  bool is_key = false;
  bool is_canonical = false;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 sees a pointer in `<=> 0`.
  auto operator<=>(const Conjunction&) const = default;

  /// The keyword's value in each schema that has it.
  std::vector<const Json*> all(const char* keyword) const;
  bool allows(std::string_view type) const;
  /// The tightest of the counts under a keyword such as minItems, or maxItems.
  std::int32_t least(const char* keyword) const;
  std::int32_t most(const char* keyword) const;
};

/// Compiles the keywords that hold no further schema.
class ScalarCompiler {
 public:
  ScalarCompiler(const Document& document, Effort& effort) : document_(document), effort_(effort) {}

  NumberRule number_rule(const Conjunction& terms) const;
  StringRule string_rule(const Conjunction& terms);
  /// What enum and const leave, if there is either.
  std::optional<Literals> literals(const Conjunction& terms);

  bool has_patterns() const { return !automata_.empty(); }

 private:
  void check_structure(const Conjunction& terms, const Json& constant) const;

  const Document& document_;
  Effort& effort_;
  std::map<std::vector<std::string>, std::shared_ptr<const Automaton>> automata_;  ///< By patterns.
};

}  // namespace vlm::engine::schema
