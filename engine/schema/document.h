#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "loaders/json_value.h"

namespace vlm::engine::schema {

/// An answer's properties come in the order of the schema's.
using Json = loaders::OrderedJson;

/// A schema's JSON: its syntax, its references, and the names of its places.
class Document {
 public:
  /// Refuses text that is not JSON, or is past a limit.
  explicit Document(std::string_view text);
  ~Document();

  const Json& root() const { return *root_; }

  /// Refuses a schema with a keyword that is malformed or not enforced. Returns whether it says
  /// anything of its own: more than annotations, $ref, allOf, anyOf and oneOf.
  bool check(const Json& schema) const;
  const Json& follow(const Json& reference) const;

  /// "the JSON schema, at #/properties/age: ..."
  [[noreturn]] void refuse(const Json& place, std::string_view problem,
                           ErrorCode code = ErrorCode::Unsupported) const;

 private:
  std::unique_ptr<const Json> root_;
};

/// One text for all equal values: no spaces, keys in order, and numbers in the fewest digits with
/// no exponent.
std::string canonical_text(const Json& value);

}  // namespace vlm::engine::schema
