#include "cli/serve/http/server.h"

#include <microhttpd.h>
#include <sys/socket.h>

#include <array>
#include <charconv>
#include <condition_variable>
#include <memory>
#include <mutex>

namespace vlm::cli::serve {
namespace {

constexpr std::size_t kBlockBytes = 16 << 10;
/// Holds the headers, and a body on its way through.
constexpr std::size_t kConnectionBytes = 128 << 10;
constexpr std::chrono::seconds kLingerTime{5};
constexpr std::chrono::seconds kFarewellTime{2};

/// An exchange as libmicrohttpd drives it.
class Transaction : public Exchange {
 public:
  using Exchange::Exchange;

  MHD_Result on_headers(Handler& handler) {
    try {
      handler.screen(*this);
      const std::string_view length = header(MHD_HTTP_HEADER_CONTENT_LENGTH).value_or("");
      std::size_t bytes = 0;
      std::from_chars(length.data(), length.data() + length.size(), bytes);
      check_size(bytes);
      body_.reserve(bytes);
      return MHD_YES;
    } catch (...) {
      body_is_unread_ = true;
      return send(handler, handler.explain(*this, std::current_exception()));
    }
  }

  /// No response can be sent in the middle of a body, so after an error the rest is thrown away.
  void on_body(std::string_view bytes) {
    if (body_error_) return;
    try {
      charge(bytes.size());
      body_ += bytes;
    } catch (...) {
      body_error_ = std::current_exception();
      std::string().swap(body_);
      memory_.release();
    }
  }

  MHD_Result on_body_end(Handler& handler) {
    try {
      if (body_error_) std::rethrow_exception(body_error_);
      return send(handler, handler.answer(*this));
    } catch (...) {
      return send(handler, handler.explain(*this, std::current_exception()));
    }
  }

  /// Closing a socket with unread bytes resets it. A client that reads only once it has sent its
  /// whole body would then see a broken connection, and not the refusal.
  void linger() const {
    if (!body_is_unread_) return;
    shutdown(socket_, SHUT_WR);
    const Clock::time_point deadline = Clock::now() + kLingerTime;
    pollfd readable{socket_, POLLIN, 0};
    std::array<char, kBlockBytes> ignored;
    while (Clock::now() < deadline && poll(&readable, 1, milliseconds_until(deadline)) > 0 &&
           recv(socket_, ignored.data(), ignored.size(), 0) > 0) {
    }
  }

 private:
  MHD_Result send(Handler& handler, Response response) {
    response_ = std::move(response);
    handler.note(*this, response_.status);
    const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> made(
        response_.more
            ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, kBlockBytes, read, this, nullptr)
            : MHD_create_response_from_buffer(response_.body.size(), response_.body.data(),
                                              MHD_RESPMEM_PERSISTENT),
        MHD_destroy_response);
    if (!made) return MHD_NO;
    MHD_add_response_header(made.get(), MHD_HTTP_HEADER_CONTENT_TYPE, response_.content_type);
    for (const auto& [name, value] : response_headers_) {
      MHD_add_response_header(made.get(), name, value.c_str());
    }
    return MHD_queue_response(connection_, static_cast<unsigned>(response_.status), made.get());
  }

  static ssize_t read(void* transaction, std::uint64_t, char* buffer, std::size_t room) try {
    auto& self = *static_cast<Transaction*>(transaction);
    std::string& piece = self.response_.body;
    if (self.sent_ == piece.size()) {
      piece = self.response_.more();
      self.sent_ = 0;
      if (piece.empty()) return MHD_CONTENT_READER_END_OF_STREAM;
    }
    const std::size_t count = piece.copy(buffer, room, self.sent_);
    self.sent_ += count;
    return static_cast<ssize_t>(count);
  } catch (...) {
    return MHD_CONTENT_READER_END_WITH_ERROR;
  }

  std::exception_ptr body_error_;
  bool body_is_unread_ = false;
  Response response_;
  std::size_t sent_ = 0;  ///< Of a stream's latest piece.
};

class Server {
 public:
  Server(Listener& listener, Commons& commons, Handler& handler, std::size_t most_connections)
      : commons_(commons), handler_(handler) {
    // A thread for each connection lets a handler block, and watch its own socket meanwhile.
    constexpr unsigned kFlags =
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    // clang-format off
    daemon_ = MHD_start_daemon(kFlags, 0, nullptr, nullptr, on_request, this,
        MHD_OPTION_LISTEN_SOCKET, listener.release(),
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, this,
        MHD_OPTION_CONNECTION_LIMIT, static_cast<unsigned>(most_connections),
        MHD_OPTION_CONNECTION_TIMEOUT, static_cast<unsigned>(kIdleSeconds),
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, kConnectionBytes,
        MHD_OPTION_END);
    // clang-format on
    if (daemon_ == nullptr) fail("cannot start the server at {}", listener.url());
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  ~Server() {
    {
      std::unique_lock lock(mutex_);
      ended_.wait_for(lock, kFarewellTime, [&] { return under_way_ == 0; });
    }
    MHD_stop_daemon(daemon_);
  }

 private:
  /// Called for the headers, for each piece of the body, and once more at its end.
  static MHD_Result on_request(void* server, MHD_Connection* connection, const char* path,
                               const char* method, const char*, const char* bytes,
                               std::size_t* size, void** state) try {
    auto& self = *static_cast<Server*>(server);
    auto* transaction = static_cast<Transaction*>(*state);
    if (transaction == nullptr) {
      *state = transaction = new Transaction(connection, self.commons_, method, path);
      self.count(+1);
      return transaction->on_headers(self.handler_);
    }
    if (*size == 0) return transaction->on_body_end(self.handler_);
    transaction->on_body({bytes, std::exchange(*size, 0)});
    return MHD_YES;
  } catch (...) {
    return MHD_NO;  // There was no memory even for an error.
  }

  static void on_completed(void* server, MHD_Connection*, void** state,
                           MHD_RequestTerminationCode) {
    const auto* transaction = static_cast<Transaction*>(std::exchange(*state, nullptr));
    if (transaction == nullptr) return;
    transaction->linger();
    delete transaction;
    static_cast<Server*>(server)->count(-1);
  }

  void count(int change) {
    const std::scoped_lock lock(mutex_);
    under_way_ += change;
    ended_.notify_one();
  }

  Commons& commons_;
  Handler& handler_;
  std::mutex mutex_;
  std::condition_variable ended_;
  int under_way_ = 0;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace

void serve_http(Listener& listener, Commons& commons, Handler& handler,
                std::size_t most_connections) {
  const Server server(listener, commons, handler, most_connections);
  pollfd stopping = commons.stopping.watch();
  while (poll(&stopping, 1, -1) <= 0) {
  }
}

}  // namespace vlm::cli::serve
