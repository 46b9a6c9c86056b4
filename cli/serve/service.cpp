#include "cli/serve/service.h"

#include <array>
#include <ctime>
#include <memory>
#include <new>
#include <optional>

#include "cli/serve/generation.h"
#include "cli/serve/openai/read_query.h"
#include "cli/serve/openai/reply.h"
#include "cli/serve/page.h"
#include "cli/support/console.h"

namespace vlm::cli::serve {
namespace {

constexpr std::string_view kKeepAlive = ": keep-alive\n\n";

/// The page loads nothing, talks to this server alone, and cannot turn a string into markup.
constexpr std::string_view kPagePolicy =
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; "
    "connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

Status status_of(vlm_status status) {
  if (status == VLM_ERROR_OUT_OF_MEMORY) return Status::Unavailable;
  if (status == VLM_ERROR_NUMERICAL || status == VLM_ERROR_INTERNAL) return Status::Internal;
  // The model has loaded, so even a fault in its template is down to these messages.
  return Status::BadRequest;
}

RequestError classify(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const RequestError& error) {
    return error;
  } catch (const Exception& error) {
    return {status_of(error.status()), error.what()};
  } catch (const std::bad_alloc&) {
    return {Status::Unavailable, "the server is out of memory"};
  } catch (const std::system_error& error) {  // No thread or descriptor was to be had.
    return {Status::Unavailable, error.what()};
  } catch (const std::exception& error) {
    return {Status::Internal, error.what()};
  }
}

/// The operator hears of the server's own failures.
RequestError report(const std::exception_ptr& thrown) {
  RequestError error = classify(thrown);
  if (error.status() == Status::Internal) console::report(error.what());
  return error;
}

Response preflight(Exchange& exchange) {
  exchange.add_response_header("Access-Control-Allow-Methods", "GET, POST");
  if (const auto names = exchange.header("Access-Control-Request-Headers")) {
    exchange.add_response_header("Access-Control-Allow-Headers", *names);
  }
  return {.status = Status::NoContent};
}

}  // namespace

/// One request for answers, from its place in the queue to its last event.
class Service::Completion {
 public:
  Completion(Service& service, Exchange& exchange, Endpoint endpoint)
      : exchange_(exchange),
        ping_interval_(service.options_.ping_seconds),
        places_(service.places_) {
    take_places(service, 1);  // Before the parsing, so that its memory is bounded too.
    query_ = read_query(endpoint, exchange.take_body(), service.options_.defaults);
    if (query_.choice_count() > service.capacity()) {
      refuse(Status::BadRequest,
             "the request asks for {} answers, and the server holds {}: raise --max-queue",
             query_.choice_count(), service.capacity());
    }
    take_places(service, query_.choice_count() - 1);
    load_images(query_, service.options_.images, exchange);
    reply_.emplace(service.engine_, service.options_.alias, query_);
    generation_.emplace(service.engine_, query_, service.metrics_, exchange.arrival());
  }

  bool streams() const { return query_.stream; }

  std::string whole() {
    while (!generation_->has_ended()) wait(next_ping());
    return reply_->whole(generation_->take());
  }

  /// A refusal can have its own status only while nothing has been sent. But behind a long queue
  /// of images even the verdict takes long, and a client that hears nothing gives up.
  std::string first_events() {
    const Clock::time_point deadline = next_ping();
    while (!generation_->is_accepted() && wait(deadline)) {
    }
    return reply_->opening_events();
  }

  std::string next_events() {
    if (!generation_) return {};
    std::string events;
    try {
      const Clock::time_point deadline = next_ping();
      exchange_.require_wanted();
      while ((events = reply_->events(generation_->take())).empty()) {
        if (!wait(deadline)) return std::string(kKeepAlive);
      }
      if (!reply_->is_complete()) return events;
    } catch (...) {
      events = error_events(report(std::current_exception()));
    }
    // A client may send its next request as soon as it has these.
    generation_.reset();
    places_.release();
    return events;
  }

 private:
  void take_places(const Service& service, std::size_t count) {
    if (places_.grow(count)) return;
    refuse(Status::Unavailable,
           "the queue is full, with room for {} answers: try again soon, or raise --max-queue",
           service.capacity());
  }

  Clock::time_point next_ping() const { return Clock::now() + ping_interval_; }
  bool wait(Clock::time_point deadline) const {
    return exchange_.wait(generation_->changed(), deadline);
  }

  const Exchange& exchange_;
  const std::chrono::seconds ping_interval_;
  Quota::Share places_;
  Query query_;
  std::optional<Reply> reply_;
  std::optional<Generation> generation_;
};

struct Service::Route {
  std::string_view method;
  std::string_view path;  ///< A final * stands for anything.
  bool needs_key;
  Response (Service::*answer)(Exchange&);
};

Service::Service(const Engine& engine, const ServerOptions& options, Access access,
                 const Commons& commons)
    : engine_(engine),
      options_(options),
      access_(std::move(access)),
      commons_(commons),
      model_json_(model_json(options.alias, engine.info(), std::time(nullptr))),
      places_(engine.info().max_batch + options.most_queued) {}

const Service::Route& Service::route_of(const Exchange& exchange) {
  static constexpr std::array<Route, 7> kRoutes{{
      {"POST", "/v1/chat/completions", true, &Service::complete<Endpoint::Chat>},
      {"POST", "/v1/completions", true, &Service::complete<Endpoint::Text>},
      {"GET", "/v1/models", true, &Service::models},
      {"GET", "/v1/models/*", true, &Service::model},
      {"GET", "/metrics", true, &Service::metrics},
      {"GET", "/health", false, &Service::health},
      {"GET", "/", false, &Service::page},
  }};
  std::string_view path = exchange.path();
  if (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  for (const Route& route : kRoutes) {
    const std::string_view stem = route.path.substr(0, route.path.find('*'));
    if (stem == route.path ? path == stem : path.starts_with(stem)) return route;
  }
  refuse(Status::NotFound,
         "there is no {}: the API has /v1/chat/completions, /v1/completions and /v1/models", path);
}

void Service::screen(Exchange& exchange) {
  exchange.add_response_header("X-Content-Type-Options", "nosniff");
  exchange.add_response_header("Cache-Control", "no-store");
  access_.check_source(exchange);
  if (exchange.method() == "OPTIONS") return;
  const Route& route = route_of(exchange);
  if (route.needs_key) access_.check_key(exchange);
  if (route.method != (exchange.method() == "HEAD" ? "GET" : exchange.method())) {
    exchange.add_response_header("Allow", route.method);
    refuse(Status::MethodNotAllowed, "{} takes {}", exchange.path(), route.method);
  }
}

Response Service::answer(Exchange& exchange) {
  if (exchange.method() == "OPTIONS") return preflight(exchange);
  exchange.require_wanted();
  return (this->*route_of(exchange).answer)(exchange);
}

Response Service::explain(Exchange& exchange, const std::exception_ptr& thrown) {
  const RequestError error = report(thrown);
  if (error.status() == Status::Unavailable) exchange.add_response_header("Retry-After", "1");
  // OpenAI's clients would try twice more, and the same request gives the same result.
  if (error.status() == Status::Internal) exchange.add_response_header("X-Should-Retry", "false");
  return {.status = error.status(), .body = error_json(error)};
}

void Service::note(const Exchange& exchange, Status status) {
  metrics_.count_response(status);
  if (!options_.model.verbose) return;
  console::report(fmt::format("{} {} {} after {:.3f} s", exchange.method(), exchange.path(),
                              static_cast<int>(status), seconds_since(exchange.arrival())));
}

Response Service::page(Exchange& exchange) {
  exchange.add_response_header("Content-Security-Policy", kPagePolicy);
  return {.content_type = "text/html; charset=utf-8", .body = std::string(kPage)};
}

Response Service::health(Exchange&) { return {.body = R"({"status":"ok"})"}; }

Response Service::metrics(Exchange&) {
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
          .body = metrics_.text(engine_, commons_.memory.used())};
}

Response Service::models(Exchange&) {
  return {.body = fmt::format(R"({{"object":"list","data":[{}]}})", model_json_)};
}

Response Service::model(Exchange&) { return {.body = model_json_}; }

template <Endpoint kEndpoint>
Response Service::complete(Exchange& exchange) {
  const auto completion = std::make_shared<Completion>(*this, exchange, kEndpoint);
  if (!completion->streams()) return {.body = completion->whole()};
  Response response{.content_type = "text/event-stream", .body = completion->first_events()};
  response.more = [completion] { return completion->next_events(); };
  exchange.add_response_header("X-Accel-Buffering", "no");  // Or nginx would hold the events back.
  return response;
}

}  // namespace vlm::cli::serve
