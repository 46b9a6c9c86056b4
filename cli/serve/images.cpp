#include "cli/serve/images.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <openssl/evp.h>

#include <algorithm>
#include <optional>
#include <span>

#include "cli/support/file.h"
#include "cli/support/http.h"
#include "cli/support/text.h"

namespace vlm::cli::serve {
namespace {

constexpr std::string_view kSendData = "send the image as data:image/jpeg;base64,...";

/// It may be wrapped in lines, and lack its padding.
std::optional<std::string> decode_base64(std::string text) {
  std::erase_if(text, [](char byte) { return byte == '\n' || byte == '\r'; });
  text.erase(text.find_last_not_of("= ") + 1);
  if (text.find('=') != std::string::npos) return std::nullopt;
  const std::size_t size = text.size() * 3 / 4;
  text.append(-text.size() % 4, '=');
  std::string bytes(text.size() / 4 * 3, '\0');
  const int decoded = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                      reinterpret_cast<const unsigned char*>(text.data()),
                                      static_cast<int>(text.size()));
  if (decoded < static_cast<int>(size)) return std::nullopt;
  bytes.resize(size);
  return bytes;
}

class ImageLoader {
 public:
  ImageLoader(const ImageOptions& options, Exchange& exchange)
      : options_(options),
        exchange_(exchange),
        deadline_(Clock::now() + std::chrono::seconds(options.fetch_seconds)) {}

  void load(Part& part) {
    field_ = part.image_field;
    const std::string scheme = ascii_lower(std::string_view(part.data).substr(0, 8));
    if (scheme.starts_with("data:")) {
      part.data = decode_data_uri(std::move(part.data));
    } else if (is_http_url(scheme)) {
      part.data = fetch(part.data);
    } else if (scheme.starts_with("file://")) {
      part.data = read_file(part.data.substr(scheme.find("//") + 2));
    } else {
      part.data = decode_base64(std::move(part.data)).value_or("");
      if (!is_image(std::as_bytes(std::span(part.data)))) refuse("is no image: {}", kSendData);
    }
  }

 private:
  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    throw RequestError(Status::BadRequest,
                       field_ + " " + fmt::format(format, std::forward<Args>(args)...), field_);
  }

  /// The media type is passed over, since an image is known by its content.
  std::string decode_data_uri(std::string uri) const {
    const std::size_t comma = uri.find(',');
    if (comma == std::string::npos || !ascii_lower(uri.substr(0, comma)).ends_with(";base64")) {
      refuse("lacks ';base64,': {}", kSendData);
    }
    std::optional<std::string> bytes = decode_base64(std::move(uri.erase(0, comma + 1)));
    if (!bytes) refuse("is not valid base64");
    return std::move(*bytes);
  }

  std::string fetch(const std::string& url) {
    if (!options_.fetches) {
      refuse("is a web address: {}, or start the server with --fetch-images", kSendData);
    }
    const auto is_late = [&] { return Clock::now() >= deadline_; };
    const auto is_unwanted = [&] {
      try {
        exchange_.require_wanted();
        return is_late();
      } catch (const RequestError&) {
        return true;
      }
    };
    std::string bytes;
    try {
      http_get({.url = url, .cancelled = is_unwanted}, collect_in(bytes));
    } catch (const HttpError& error) {
      exchange_.require_wanted();
      if (!is_late()) refuse("cannot be fetched: {}", error.what());
      refuse("was not fetched within {} s: {}, or raise --fetch-timeout", options_.fetch_seconds,
             kSendData);
    }
    return bytes;
  }

  std::string read_file(std::string name) {
    if (options_.folder.empty()) {
      refuse("is a local file: {}, or start the server with --media-path FOLDER", kSendData);
    }
    name.resize(MHD_http_unescape(name.data()));
    std::error_code error;
    const std::filesystem::path path = std::filesystem::canonical(options_.folder / name, error);
    const auto& folder = options_.folder;
    const bool is_inside =
        std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
    // One message for every cause, so that it tells nothing of what lies outside the folder.
    if (!is_inside || !std::filesystem::is_regular_file(path, error) ||
        access(path.c_str(), R_OK) != 0) {
      refuse("is not a readable file within --media-path");
    }
    std::string bytes;
    File(path, O_RDONLY).read_to_end(collect_in(bytes));
    return bytes;
  }

  std::function<void(std::string_view)> collect_in(std::string& bytes) {
    return [this, &bytes](std::string_view piece) {
      exchange_.charge(piece.size());
      bytes += piece;
    };
  }

  const ImageOptions& options_;
  Exchange& exchange_;
  const Clock::time_point deadline_;
  std::string field_;
};

}  // namespace

void load_images(Query& query, const ImageOptions& options, Exchange& exchange) {
  ImageLoader loader(options, exchange);
  for (Prompt& prompt : query.prompts) {
    for (Message& message : prompt.messages) {
      for (Part& part : message.parts) {
        if (part.is_image()) loader.load(part);
      }
    }
  }
}

}  // namespace vlm::cli::serve
