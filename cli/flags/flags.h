#pragma once

#include <charconv>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "cli/support/failure.h"

namespace vlm::cli {

template <class Number>
Number parse_number(std::string_view flag, std::string_view text, Number least, Number most) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool in_range = value >= least && value <= most;
  if (error != std::errc() || end != text.data() + text.size() || !in_range) {
    misuse("{} takes a {}number from {} to {}, not '{}'", flag,
           std::is_integral_v<Number> ? "whole " : "", least, most, text);
  }
  return value;
}

/// A program's flags. `names` is a list such as "-m,--model". Targets must outlive parse().
class Flags {
 public:
  static constexpr int kMostInt = std::numeric_limits<std::int32_t>::max();

  /// `stray_advice` is for a word that follows no flag.
  Flags(std::string help, std::string stray_advice);
  ~Flags();

  /// `take` gets the first long name, for its messages, and the value.
  void add_value(const std::string& names,
                 const std::function<void(const std::string&, const std::string&)>& take);
  void add_switch(const std::string& names, bool& target);
  /// Refuses an empty value, which is most often a shell variable that was never set.
  void add_name(const std::string& names, std::string& target);
  /// A flag that repeats. With `takes_several`, further values may follow each use.
  void add_list(const std::string& names, std::vector<std::string>& target,
                bool takes_several = false);
  /// -1 is llama.cpp's way to ask for the default or for no limit, which the library calls 0.
  void add_count(const std::string& names, std::int32_t& target, int least, int most = kMostInt);
  void add_real(const std::string& names, float& target, float least, float most);

  template <class Value>
  void add_choice(const std::string& names, Value& target,
                  const std::vector<std::pair<std::string, Value>>& choices) {
    add_value(names, [&target, choices](const auto& flag, const auto& text) {
      std::string known;
      for (const auto& [name, value] : choices) {
        if (name == text) return void(target = value);
        known += (known.empty() ? "" : ", ") + name;
      }
      misuse("{} takes one of {}, not '{}'", flag, known, text);
    });
  }

  /// Another program's flag, which is accepted with a notice.
  void add_ignored(const std::string& names, int least_values, int most_values, std::string reason);

  /// These relate flags that were added, by a long name of each.
  void excludes(const std::string& flag, const std::string& other);
  void needs(const std::string& flag, const std::string& other);

  /// Runs once every flag has been read, in the order of adding.
  void add_final_step(std::function<void()> step);

  /// `arguments` lacks the program's name. Returns false after answering --help or --version.
  bool parse(std::span<char* const> arguments);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace vlm::cli
