#include "cli/flags/flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>

#include "cli/support/console.h"
#include "cli/support/file.h"
#include "cli/support/program.h"
#include "vlm/vlm.h"

namespace vlm::cli {
namespace {

/// llama.cpp's short flags of several letters, which CLI11 would read as a letter and a value.
constexpr std::array<std::pair<std::string_view, std::string_view>, 13> kLongShortFlags{{
    {"-fa", "--flash-attn"},
    {"-hf", "--hf-repo"},
    {"-hff", "--hf-file"},
    {"-hfr", "--hf-repo"},
    {"-jf", "--json-schema-file"},
    {"-md", "--draft"},
    {"-mm", "--mmproj"},
    {"-ngl", "--gpu-layers"},
    {"-np", "--parallel"},
    {"-rea", "--thinking"},
    {"-sys", "--system"},
    {"-sysf", "--system-file"},
    {"-tb", "--threads-batch"},
}};

/// Gives llama.cpp's spellings their long names, in the reverse order that CLI11 wants.
std::vector<std::string> respell(const CLI::App& app, std::span<char* const> arguments) {
  std::vector<std::string> words(arguments.begin(), arguments.end());
  for (std::size_t at = 0; at < words.size(); ++at) {
    std::string& word = words[at];
    for (const auto& [spelling, name] : kLongShortFlags) {
      if (word == spelling) word = name;
    }
    if (word.starts_with("--")) std::replace(word.begin(), std::ranges::find(word, '='), '_', '-');
    // A value is text, even where it looks like a flag.
    const CLI::Option* option = word.starts_with('-') ? app.get_option_no_throw(word) : nullptr;
    if (option != nullptr && option->get_items_expected_min() > 0) ++at;
  }
  std::ranges::reverse(words);
  return words;
}

}  // namespace

struct Flags::State {
  CLI::App app;
  std::string help;
  std::string stray_advice;
  std::vector<std::function<void()>> final_steps;
  std::vector<std::pair<const CLI::Option*, std::string>> ignored;
};

Flags::Flags(std::string help, std::string stray_advice) : state_(std::make_unique<State>()) {
  state_->help = std::move(help);
  state_->stray_advice = std::move(stray_advice);
  CLI::App& app = state_->app;
  app.set_help_flag("-h,--help");
  app.set_version_flag("--version", fmt::format("{} {}\n", program_name(), vlm_version()));
  app.allow_extras();
  app.option_defaults()->take_last();
}

Flags::~Flags() = default;

void Flags::add_value(const std::string& names,
                      const std::function<void(const std::string&, const std::string&)>& take) {
  const std::size_t start = names.find("--");
  state_->app.add_option_function<std::string>(
      names, std::bind_front(take, names.substr(start, names.find(',', start) - start)));
}

void Flags::add_switch(const std::string& names, bool& target) {
  state_->app.add_flag(names, target);
}

void Flags::add_name(const std::string& names, std::string& target) {
  add_value(names, [&target](const auto& flag, const auto& text) {
    if (text.empty()) misuse("{} is empty", flag);
    target = text;
  });
}

void Flags::add_list(const std::string& names, std::vector<std::string>& target,
                     bool takes_several) {
  state_->app.add_option(names, target)
      ->take_all()
      ->allow_extra_args(takes_several)
      ->check([](const std::string& text) { return text.empty() ? "it is empty" : ""; });
}

void Flags::add_count(const std::string& names, std::int32_t& target, int least, int most) {
  add_value(names, [&target, least, most](const auto& flag, const auto& text) {
    target = text == "-1" ? 0 : parse_number(flag, text, least, most);
  });
}

void Flags::add_real(const std::string& names, float& target, float least, float most) {
  add_value(names, [&target, least, most](const auto& flag, const auto& text) {
    target = parse_number(flag, text, least, most);
  });
}

void Flags::add_ignored(const std::string& names, int least_values, int most_values,
                        std::string reason) {
  CLI::App& app = state_->app;
  state_->ignored.emplace_back(most_values == 0
                                   ? app.add_flag(names)
                                   : app.add_option(names)->expected(least_values, most_values),
                               std::move(reason));
}

void Flags::excludes(const std::string& flag, const std::string& other) {
  state_->app.get_option(flag)->excludes(other);
}

void Flags::needs(const std::string& flag, const std::string& other) {
  state_->app.get_option(flag)->needs(other);
}

void Flags::add_final_step(std::function<void()> step) {
  state_->final_steps.push_back(std::move(step));
}

bool Flags::parse(std::span<char* const> arguments) {
  CLI::App& app = state_->app;
  try {
    app.parse(respell(app, arguments));
  } catch (const CLI::CallForHelp&) {
    File::standard_output().write(state_->help);
    return false;
  } catch (const CLI::CallForVersion& version) {
    File::standard_output().write(version.what());
    return false;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (const std::vector<std::string> extras = app.remaining(); !extras.empty()) {
    if (extras[0].starts_with('-')) misuse("there is no flag {}", extras[0]);
    misuse("'{}' follows no flag: {}", extras[0], state_->stray_advice);
  }
  for (const std::function<void()>& step : state_->final_steps) step();
  for (const auto& [option, reason] : state_->ignored) {
    if (option->count() == 0) continue;
    console::report(fmt::format("ignoring {}: {}", option->get_name(), reason));
  }
  return true;
}

}  // namespace vlm::cli
