#pragma once

#include <string_view>

#include "base/error.h"

namespace vlm::text::jinja {

/// For valid Jinja that is outside our subset.
[[noreturn]] inline void unsupported(std::string_view construct) {
  fail(ErrorCode::Unsupported, "{} is not supported", construct);
}

/// Throws `error` again with its place in the template and a remedy.
[[noreturn]] inline void fail_at_line(int line, const Error& error) {
  // This code is left to raise_exception, where it is the messages that are at fault.
  if (error.code() == ErrorCode::InvalidArgument) throw error;
  fail(error.code(), "line {} of the model's chat template: {}; raw mode (--raw) needs no template",
       line, error.what());
}

inline void check_depth(int depth, int limit) {
  if (depth > limit) fail(ErrorCode::LimitExceeded, "nesting is deeper than {} levels", limit);
}

/// Counts one level of recursion while it lives.
class DepthGuard {
 public:
  DepthGuard(int& depth, int limit) : depth_(&depth) { check_depth(++depth, limit); }
  DepthGuard(const DepthGuard&) = delete;
  DepthGuard& operator=(const DepthGuard&) = delete;
  ~DepthGuard() { --*depth_; }

 private:
  int* depth_;
};

}  // namespace vlm::text::jinja
