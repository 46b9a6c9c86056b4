#include "cli/hub/client.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <utility>

#include "cli/input/prompt_file.h"
#include "cli/support/failure.h"
#include "cli/support/text.h"

namespace vlm::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostPageBytes = 64 << 20;
constexpr int kMostPages = 1000;
constexpr std::size_t kSha1Digits = 40;
constexpr std::size_t kSha256Digits = 64;

std::string variable(const char* name, const std::string& fallback = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : fallback;
}

std::string find_endpoint() {
  const std::string endpoint = variable("HF_ENDPOINT", "https://huggingface.co");
  return endpoint.substr(0, endpoint.find_last_not_of('/') + 1);
}

/// HF_TOKEN, or the one that `hf auth login` saved.
std::string find_token() {
  const std::string cache = variable("XDG_CACHE_HOME", variable("HOME") + "/.cache");
  const std::string saved =
      variable("HF_TOKEN_PATH", variable("HF_HOME", cache + "/huggingface") + "/token");
  std::string token = variable("HF_TOKEN");
  if (std::error_code error; token.empty() && fs::exists(saved, error)) {
    token = read_prompt_file(saved);
  }
  token = std::string(trim(token));
  if (!std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; })) {
    fail("the Hugging Face token holds characters that no token has: check HF_TOKEN");
  }
  return token;
}

bool is_hex(std::string_view text, std::size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool stays_inside(const fs::path& path) {
  return is_text(path.native()) && path.is_relative() && path.has_filename() &&
         std::ranges::none_of(path,
                              [](const fs::path& part) { return part == ".." || part == "."; });
}

struct Page {
  nlohmann::json content;
  std::string next_url;
};

Page get_page(const HttpRequest& request) {
  std::string body;
  const HttpResponse response = http_get(request, [&](std::string_view bytes) {
    body += bytes;
    if (body.size() > kMostPageBytes) fail("{} sends too long a listing", request.url);
  });
  // Link: <URL>; rel="next"
  const std::string& link = response.link;
  const std::size_t end = link.find(">; rel=\"next\"");
  const std::size_t start = link.rfind('<', end) + 1;
  return {nlohmann::json::parse(body),
          end == std::string::npos ? "" : link.substr(start, end - start)};
}

HubFile read_entry(const nlohmann::json& entry) {
  const bool is_lfs = entry.contains("lfs") && !entry["lfs"].is_null();
  const nlohmann::json& content = is_lfs ? entry["lfs"] : entry;
  return {entry.at("path"), content.at("size"), content.at("oid"), is_lfs};
}

}  // namespace

Digest HubFile::start_digest() const {
  if (is_lfs) return Digest(Digest::Kind::Sha256);
  Digest git_object(Digest::Kind::Sha1);
  git_object.add(fmt::format("blob {}{}", size, '\0'));
  return git_object;
}

HubClient::HubClient(std::string repository)
    : repository_(std::move(repository)), endpoint_(find_endpoint()), token_(find_token()) {
  try {
    read_listing();
  } catch (const nlohmann::json::exception&) {
    fail("{} did not answer with a listing of {}: check HF_ENDPOINT, and any proxy or login page",
         endpoint_, repository_);
  }
}

HttpRequest HubClient::request_for(std::string url) const {
  const bool is_ours = url.starts_with(endpoint_ + "/");
  return {std::move(url), is_ours ? token_ : ""};
}

void HubClient::read_listing() {
  const std::string api = fmt::format("{}/api/models/{}", endpoint_, repository_);
  commit_ = get_page(request_for(api + "/revision/main")).content.at("sha");
  if (!is_hex(commit_, kSha1Digits)) fail("{} names no valid commit of {}", endpoint_, repository_);

  std::string url = fmt::format("{}/tree/{}?recursive=true", api, commit_);
  for (int pages = 0; !url.empty(); ++pages) {
    if (pages == kMostPages) fail("the listing of {} has over {} pages", repository_, kMostPages);
    const Page page = get_page(request_for(url));
    for (const nlohmann::json& entry : page.content) {
      if (entry.at("type") == "file") files_.push_back(read_entry(entry));
    }
    url = page.next_url;
  }

  for (const HubFile& file : files_) {
    if (!stays_inside(file.path)) {
      fail("refusing {}: its file name '{}' is not safe to create", repository_, file.path);
    }
    if (!is_hex(file.hash, file.is_lfs ? kSha256Digits : kSha1Digits)) {
      fail("{} lists no valid hash for {}; if it is gated, accept its terms and set HF_TOKEN",
           repository_, file.path);
    }
  }
}

void HubClient::fetch(const HubFile& file, std::uint64_t offset,
                      const std::function<void(std::string_view)>& consume) const {
  HttpRequest request = request_for(fmt::format("{}/{}/resolve/{}/{}", endpoint_, repository_,
                                                commit_, escape_url_path(file.path)));
  request.offset = offset;
  http_get(request, consume);
}

bool hub_is_offline() {
  const std::string value =
      ascii_lower(variable("HF_HUB_OFFLINE", variable("TRANSFORMERS_OFFLINE")));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

}  // namespace vlm::cli
