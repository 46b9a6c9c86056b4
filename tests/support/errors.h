#pragma once

#include <catch2/catch.hpp>
#include <initializer_list>
#include <string>

#include "base/error.h"
#include "base/function_ref.h"

namespace vlm::test {

/// Checks that `work` fails with `code`, in one line that has each of `words`.
inline void check_refused(FunctionRef<void()> work, ErrorCode code,
                          std::initializer_list<std::string> words) {
  try {
    work();
    FAIL_CHECK("no error, where one should have said: " << *words.begin());
  } catch (const Error& error) {
    INFO(error.what());
    CHECK(error.code() == code);
    CHECK_THAT(error.what(), !Catch::Contains("\n"));
    for (const std::string& word : words) CHECK_THAT(error.what(), Catch::Contains(word));
  }
}

}  // namespace vlm::test
