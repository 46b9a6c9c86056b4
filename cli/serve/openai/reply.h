#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>

#include "cli/serve/http/error.h"
#include "cli/serve/openai/delta.h"
#include "cli/serve/openai/query.h"

namespace vlm::cli::serve {

/// Writes the answers to one query, as one object or as server-sent events.
class Reply {
 public:
  /// It borrows all three.
  Reply(const Engine& engine, const std::string& model, const Query& query);

  /// Every choice has ended.
  std::string whole(std::span<const Delta> choices);

  std::string opening_events() const;
  /// Empty if nothing is new. Once every choice has ended, they close the stream.
  std::string events(std::span<const Delta> choices);
  bool is_complete() const { return ended_ == query_.choice_count(); }

 private:
  using Json = nlohmann::ordered_json;

  struct Usage {
    std::size_t prompt = 0;
    std::size_t cached = 0;
    std::size_t generated = 0;
    std::size_t reasoning = 0;
  };

  bool is_chat() const { return query_.endpoint == Endpoint::Chat; }
  Json envelope(Json choices) const;
  Json choice_json(std::size_t index, Json content, Json logprobs, Json finish_reason) const;
  Json logprobs_json(std::size_t index, const Delta& delta);
  std::string echo(std::size_t index) const;
  void count(std::size_t index, const Result& result);
  Json usage_json() const;

  const Engine& engine_;
  const std::string& model_;
  const Query& query_;
  const std::string id_;
  const std::int64_t created_;
  std::vector<std::size_t> characters_;  ///< In each choice's scored tokens so far.
  Usage usage_;
  std::size_t ended_ = 0;
};

std::string error_json(const RequestError& error);
/// Closes a stream that has failed.
std::string error_events(const RequestError& error);

std::string model_json(const std::string& model, const vlm_engine_info& info, std::int64_t created);

}  // namespace vlm::cli::serve
