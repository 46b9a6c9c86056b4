#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "vlm/vlm.hpp"

namespace vlm::cli::serve {

enum class Endpoint { Chat, Text };

/// -1, which asks for a new seed for each request.
inline constexpr std::uint64_t kDrawnSeed = UINT64_MAX;

struct Part {
  std::string data;         ///< Text, or an image's URL until its bytes take the URL's place.
  std::string image_field;  ///< Where the request gave the image. Empty for text.

  bool is_image() const { return !image_field.empty(); }
};

struct ToolCall {
  std::string id;
  std::string name;
  std::string arguments;
};

struct Message {
  std::string role;
  std::vector<Part> parts;
  std::string reasoning;
  std::vector<ToolCall> tool_calls;
  std::optional<std::string> tool_call_id;
};

/// One of the two.
struct Prompt {
  std::vector<Message> messages;
  std::vector<std::int32_t> ids;
};

/// What a client asks for. It owns all that the library's request borrows.
struct Query {
  Endpoint endpoint = Endpoint::Chat;
  std::vector<Prompt> prompts;
  std::size_t samples = 1;  ///< Of each prompt.

  Request settings;  ///< Its numbers only: the pointers are left unset.
  std::vector<std::string> stop;
  std::vector<vlm_logit_bias> logit_bias;
  std::optional<std::string> reasoning_effort;
  std::optional<std::string> json_schema;
  std::optional<std::string> tools;
  std::optional<std::string> tool_name;

  bool stream = false;
  bool streams_usage = false;
  bool echo = false;

  std::size_t choice_count() const { return prompts.size() * samples; }
  const Prompt& prompt_of(std::size_t choice) const { return prompts[choice / samples]; }

  /// Blocks until that choice's answer ends.
  Result generate(const Engine& engine, std::size_t choice, const Cancel& cancel,
                  const Callbacks& callbacks) const;
};

}  // namespace vlm::cli::serve
