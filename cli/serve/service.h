#pragma once

#include <string>

#include "cli/serve/access.h"
#include "cli/serve/http/server.h"
#include "cli/serve/metrics.h"
#include "cli/serve/options.h"

namespace vlm::cli::serve {

/// The server's paths, over one engine.
class Service : public Handler {
 public:
  /// It borrows all but `access`.
  Service(const Engine& engine, const ServerOptions& options, Access access,
          const Commons& commons);

  /// How many answers may run or wait at once.
  std::size_t capacity() const { return places_.limit(); }

  void screen(Exchange& exchange) override;
  Response answer(Exchange& exchange) override;
  Response explain(Exchange& exchange, const std::exception_ptr& thrown) override;
  void note(const Exchange& exchange, Status status) override;

 private:
  struct Route;
  class Completion;

  static const Route& route_of(const Exchange& exchange);

  Response page(Exchange& exchange);
  Response health(Exchange& exchange);
  Response metrics(Exchange& exchange);
  Response models(Exchange& exchange);
  Response model(Exchange& exchange);
  template <Endpoint kEndpoint>
  Response complete(Exchange& exchange);

  const Engine& engine_;
  const ServerOptions& options_;
  const Access access_;
  const Commons& commons_;
  const std::string model_json_;
  Quota places_;
  Metrics metrics_;
};

}  // namespace vlm::cli::serve
