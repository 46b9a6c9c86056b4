#include "cli/options.h"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <random>
#include <utility>

#include "cli/help.h"
#include "cli/input/prompt_file.h"
#include "cli/support/console.h"
#include "cli/support/failure.h"
#include "cli/support/file.h"
#include "cli/support/http.h"

namespace vlm::cli {
namespace {

constexpr int kMostThreads = 1024;
constexpr int kMostInt = std::numeric_limits<std::int32_t>::max();

/// llama.cpp's short flags of several letters, which CLI11 would read as a letter and a value.
constexpr std::array<std::pair<std::string_view, std::string_view>, 10> kLongShortFlags{{
    {"-fa", "--flash-attn"},
    {"-hf", "--hf-repo"},
    {"-hff", "--hf-file"},
    {"-hfr", "--hf-repo"},
    {"-mm", "--mmproj"},
    {"-ngl", "--gpu-layers"},
    {"-rea", "--thinking"},
    {"-sys", "--system"},
    {"-sysf", "--system-file"},
    {"-tb", "--threads-batch"},
}};

template <class... Args>
[[noreturn]] void misuse(fmt::format_string<Args...> format, Args&&... args) {
  throw UsageError(fmt::format(format, std::forward<Args>(args)...));
}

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

/// llama.cpp takes several images as one list with commas.
std::vector<std::string> split_image_lists(const std::vector<std::string>& values) {
  std::vector<std::string> images;
  for (const std::string& value : values) {
    std::error_code error;
    const bool is_one = is_http_url(value) || std::filesystem::exists(value, error);
    const auto items = is_one ? std::vector{value} : CLI::detail::split(value, ',');
    images.insert(images.end(), items.begin(), items.end());
  }
  return images;
}

class Parser {
 public:
  Parser() {
    app_.set_help_flag("-h,--help");
    app_.set_version_flag("--version", fmt::format("vlm-run {}\n", vlm_version()));
    app_.allow_extras();
    app_.option_defaults()->take_last();
    add_model_flags();
    add_message_flags();
    add_generation_flags();
    add_thinking_flags();
    add_cost_flags();
    add_output_flags();
    add_foreign_flags();
  }

  std::optional<Options> parse(std::span<char* const> arguments) {
    try {
      app_.parse(respell(arguments));
    } catch (const CLI::CallForHelp&) {
      File::standard_output().write(kHelp);
      return std::nullopt;
    } catch (const CLI::CallForVersion& version) {
      File::standard_output().write(version.what());
      return std::nullopt;
    } catch (const CLI::ParseError& error) {
      throw UsageError(error.what());
    }
    if (const std::vector<std::string> extras = app_.remaining(); !extras.empty()) {
      if (extras[0].starts_with('-')) misuse("there is no flag {}", extras[0]);
      misuse("'{}' follows no flag: give a question as --prompt \"IN QUOTES\"", extras[0]);
    }
    options_.images = split_image_lists(options_.images);
    name_hub_model();
    read_prompts();
    report_ignored_flags();
    return std::move(options_);
  }

 private:
  /// -1 is llama.cpp's way to ask for the default or for no limit, which the library calls 0.
  CLI::Option* add_count(const std::string& names, std::int32_t& target, int least,
                         int most = kMostInt) {
    return add_value(names, [&target, least, most](const auto& flag, const auto& text) {
      target = text == "-1" ? 0 : parse_number(flag, text, least, most);
    });
  }

  void add_real(const std::string& names, float& target, float least, float most) {
    add_value(names, [&target, least, most](const auto& flag, const auto& text) {
      target = parse_number(flag, text, least, most);
    });
  }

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

  /// `take` gets the first long name, for its messages, and the value.
  CLI::Option* add_value(const std::string& names,
                         const std::function<void(const std::string&, const std::string&)>& take) {
    const std::size_t start = names.find("--");
    return app_.add_option_function<std::string>(
        names, std::bind_front(take, names.substr(start, names.find(',', start) - start)));
  }

  /// An empty value is most often a shell variable that was never set.
  CLI::Option* add_name(const std::string& names, std::string& target) {
    return add_value(names, [&target](const auto& flag, const auto& text) {
      if (text.empty()) misuse("{} is empty", flag);
      target = text;
    });
  }

  CLI::Option* add_list(const std::string& names, std::vector<std::string>& target) {
    return app_.add_option(names, target)->take_all()->check([](const std::string& text) {
      return text.empty() ? "it is empty" : "";
    });
  }

  void add_model_flags() {
    CLI::Option* model = add_name("-m,--model", options_.model);
    CLI::Option* repository = add_name("--hf-repo", hub_repository_)->excludes(model);
    add_name("--hf-file", hub_file_)->needs(repository);
    add_name("--mmproj", options_.mmproj);
    app_.add_flag("--offline", options_.offline);
  }

  void add_message_flags() {
    add_list("--image", options_.images);
    CLI::Option* prompt =
        add_value("-p,--prompt", [this](const auto&, const auto& text) { options_.prompt = text; });
    add_name("-f,--file", prompt_file_)->excludes(prompt);
    CLI::Option* system =
        add_value("--system,--system-prompt",
                  [this](const auto&, const auto& text) { options_.system = text; });
    CLI::Option* system_file =
        add_name("--system-file,--system-prompt-file", system_file_)->excludes(system);
    app_.add_flag("--raw", options_.request.raw)->excludes(system, system_file);
  }

  void add_generation_flags() {
    Request& request = options_.request;
    add_count("-n,--max-tokens,--n-predict,--predict", request.max_tokens, 1);
    add_real("--temp,--temperature", request.temperature, 0, 100);
    add_count("--top-k", request.top_k, 0);
    add_real("--top-p", request.top_p, 0, 1);
    add_real("--min-p", request.min_p, 0, 1);
    add_real("--repeat-penalty", request.repeat_penalty, 0.01F, 100);
    add_value("-s,--seed", [&request](const auto& flag, const auto& text) {
      request.seed = text == "-1" ? std::random_device()()
                                  : parse_number<std::uint64_t>(flag, text, 0, UINT64_MAX);
    });
    add_list("-r,--stop,--reverse-prompt", options_.stop)->allow_extra_args(false);
    app_.add_flag("--ignore-eos", request.ignore_eos);
    add_value("--draft", [](const auto& flag, const auto& text) {
      if (text == "auto" || text == "off") return;
      misuse("{} takes auto or off, not '{}': this version has no drafter", flag, text);
    });
  }

  void add_thinking_flags() {
    Request& request = options_.request;
    add_choice("--thinking,--reasoning", request.thinking,
               {{"auto", VLM_THINKING_AUTO}, {"on", VLM_THINKING_ON}, {"off", VLM_THINKING_OFF}});
    add_value("--reasoning-effort", [this](const auto& flag, const auto& text) {
      if (text.empty()) misuse("{} is empty", flag);
      if (text == "none") {
        options_.request.thinking = VLM_THINKING_OFF;
      } else if (text != "default") {
        options_.reasoning_effort = text;
      }
    });
    add_value("--reasoning-budget", [&request](const auto& flag, const auto& text) {
      const int budget = parse_number(flag, text, -1, kMostInt);
      if (budget == 0) request.thinking = VLM_THINKING_OFF;
      request.reasoning_budget = std::max(budget, 0);
    });
  }

  void add_cost_flags() {
    EngineOptions& engine = options_.engine;
    add_count("-t,--threads", engine.threads, 0, kMostThreads);
    add_count("-c,--context,--ctx-size", engine.context, 0);
    add_count("--max-slices", options_.request.max_slices, 1);
    add_choice("--downsample", options_.request.downsample,
               {{"4x", 4}, {"16x", 16}, {"4", 4}, {"16", 16}});
    add_count("--vision-blocks", engine.vision_blocks, 1);
    add_choice("--precision", engine.precision,
               {{"fast", VLM_PRECISION_FAST}, {"exact", VLM_PRECISION_EXACT}});
    add_choice("--cache-format", engine.cache_format,
               {{"f32", VLM_CACHE_F32},
                {"f16", VLM_CACHE_F16},
                {"int8", VLM_CACHE_INT8},
                {"int8-hadamard", VLM_CACHE_INT8_HADAMARD}});
  }

  void add_output_flags() {
    app_.add_flag("--json", options_.json);
    add_count("--top-logprobs", options_.request.top_logprobs, 0);
    app_.add_flag("-v,--verbose", options_.verbose);
    CLI::Option* folder = add_name("--images", options_.folder)->excludes("--image");
    folder->needs(add_name("--output", options_.output)->needs(folder));
    app_.add_flag("--captions", options_.captions)->needs(folder);
  }

  /// What commands pasted from llama.cpp's users often carry.
  void add_foreign_flags() {
    ignored_ = {
        {app_.add_option("--gpu-layers,--n-gpu-layers"), "everything runs on the CPU"},
        {app_.add_flag("--jinja"), "the model's own template is always used"},
        {app_.add_option("--flash-attn")->expected(0, 1), "attention is always tiled"},
        {app_.add_option("--threads-batch"), "--threads applies to every phase"},
        {app_.add_option("--reasoning-format"), "reasoning is always kept apart from the answer"},
    };
    add_value("--chat-template-kwargs", [](const auto&, const auto&) {
      misuse("a template's variables are not set as JSON: use --thinking and --reasoning-effort");
    });
    add_value("--image-max-tokens,--image-min-tokens", [](const auto&, const auto&) {
      misuse("an image's tokens are not set by number: use --max-slices");
    });
  }

  /// Gives llama.cpp's spellings their long names, in the reverse order that CLI11 wants.
  std::vector<std::string> respell(std::span<char* const> arguments) const {
    std::vector<std::string> words(arguments.begin(), arguments.end());
    for (std::size_t at = 0; at < words.size(); ++at) {
      std::string& word = words[at];
      for (const auto& [spelling, name] : kLongShortFlags) {
        if (word == spelling) word = name;
      }
      if (word.starts_with("--"))
        std::replace(word.begin(), std::ranges::find(word, '='), '_', '-');
      // A value is text, even where it looks like a flag.
      const CLI::Option* option = word.starts_with('-') ? app_.get_option_no_throw(word) : nullptr;
      if (option != nullptr && option->get_items_expected_min() > 0) ++at;
    }
    std::ranges::reverse(words);
    return words;
  }

  void name_hub_model() {
    if (hub_repository_.empty()) return;
    options_.model = hub_repository_;
    if (hub_file_.empty()) return;
    // A quantization is matched against the end of a file's name, so the whole name serves as one.
    const std::string stem = std::filesystem::path(hub_file_).stem();
    options_.model += ":" + stem.substr(0, stem.rfind("-00001-of-"));
  }

  void read_prompts() {
    const bool unprompted = !options_.prompt && prompt_file_.empty();
    const bool is_chat = unprompted && isatty(STDIN_FILENO) != 0;
    if (is_chat && (options_.json || options_.request.raw || !options_.folder.empty())) {
      misuse("--json, --raw and --images need a --prompt");
    }
    if (options_.request.top_logprobs > 0 && !options_.json && options_.folder.empty()) {
      misuse("--top-logprobs needs --json or --images");
    }
    if (unprompted && !is_chat) prompt_file_ = "-";
    const int text_readers = (is_chat || prompt_file_ == "-") + (system_file_ == "-");
    if (text_readers + std::ranges::count(options_.images, "-") > 1) {
      misuse("standard input can be read only once: give the question with --prompt");
    }

    if (!system_file_.empty()) options_.system = read_prompt_file(system_file_);
    if (!prompt_file_.empty()) {
      options_.prompt = read_prompt_file(prompt_file_, options_.request.raw);
    }
    const bool has_images = !options_.images.empty() || !options_.folder.empty();
    if (options_.prompt == "" && (unprompted || !has_images)) {
      misuse("there is no question: give one with --prompt, or on standard input");
    }
  }

  void report_ignored_flags() const {
    for (const auto& [option, reason] : ignored_) {
      if (option->count() == 0) continue;
      console::report(fmt::format("ignoring {}: {}", option->get_name(), reason));
    }
  }

  CLI::App app_;
  Options options_;
  std::string hub_repository_;
  std::string hub_file_;
  std::string prompt_file_;
  std::string system_file_;
  std::vector<std::pair<const CLI::Option*, std::string_view>> ignored_;
};

}  // namespace

std::optional<Options> parse_options(std::span<char* const> arguments) {
  return Parser().parse(arguments);
}

}  // namespace vlm::cli
