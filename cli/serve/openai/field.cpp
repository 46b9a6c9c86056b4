#include "cli/serve/openai/field.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/serve/http/error.h"

namespace vlm::cli::serve {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kMostDepth = 128;
constexpr std::size_t kMostValues = 250'000;
constexpr std::size_t kMostKeyBytes = 1024;
constexpr std::size_t kMostQuotedBytes = 60;

/// Builds the body within limits. A schema's properties must keep their order, and the library's
/// own builder would take quadratic time over an ordered object, and copy its values as it grew.
class Builder : public Json::json_sax_t {
 public:
  Json take() { return std::move(open_.front().values.front()); }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(value); }
  bool number_unsigned(std::uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string&) override { return add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(Json::binary_t&) override { return false; }
  bool start_array(std::size_t) override { return open(); }
  bool start_object(std::size_t) override { return open(); }
  bool end_array() override { return add(close().values); }

  bool key(std::string& key) override {
    if (key.size() > kMostKeyBytes) {
      refuse(Status::BadRequest, "the body has a key of more than {} bytes", kMostKeyBytes);
    }
    open_.back().keys.push_back(key);
    return true;
  }

  bool end_object() override {
    Container members = close();
    Json::object_t object;
    object.reserve(members.keys.size());
    for (std::size_t i = 0; i < members.keys.size(); ++i) {
      object.emplace_back(members.keys[i], std::move(members.values[i]));
    }
    std::ranges::sort(members.keys);
    if (const auto twice = std::ranges::adjacent_find(members.keys); twice != members.keys.end()) {
      refuse(Status::BadRequest, "the body has the key '{}' twice in one object", *twice);
    }
    return add(std::move(object));
  }

  bool parse_error(std::size_t, const std::string&, const Json::exception& error) override {
    // The library starts with its own code for the error, and may end by quoting megabytes.
    std::string_view reason = error.what();
    reason = reason.substr(0, reason.find("; last read")).substr(reason.find(' ') + 1);
    refuse(Status::BadRequest, "the body is not JSON: {:.200}", reason);
  }

 private:
  struct Container {
    std::vector<std::string> keys;
    Json::array_t values;
  };

  bool add(Json value) {
    if (++count_ > kMostValues) {
      refuse(Status::BadRequest, "the body has more than {} values", kMostValues);
    }
    open_.back().values.push_back(std::move(value));
    return true;
  }

  bool open() {
    if (open_.size() > kMostDepth) {
      refuse(Status::BadRequest, "the body is nested more than {} deep", kMostDepth);
    }
    open_.emplace_back();
    return true;
  }

  Container close() {
    Container container = std::move(open_.back());
    open_.pop_back();
    return container;
  }

  std::vector<Container> open_ = std::vector<Container>(1);
  std::size_t count_ = 0;
};

}  // namespace

Field Field::parse(std::string_view body) {
  Builder builder;
  Json::sax_parse(body, &builder);
  Field root(std::make_shared<Json>(builder.take()), "");
  if (!root.is_object()) serve::refuse(Status::BadRequest, "the body must be a JSON object");
  return root;
}

Field::operator bool() const { return value_ && !value_->is_null(); }
bool Field::is_text() const { return value_ && value_->is_string(); }
bool Field::is_list() const { return value_ && value_->is_array(); }
bool Field::is_object() const { return value_ && value_->is_object(); }
bool Field::equals(std::string_view json) const { return value_ && *value_ == Json::parse(json); }

Field Field::operator[](std::string_view key) {
  expect(is_object(), "an object");
  const auto found = value_->find(read_.emplace_back(key));
  return member(key, found != value_->end() ? &*found : nullptr);
}

std::vector<std::pair<std::string, Field>> Field::other_members() const {
  expect(is_object(), "an object");
  std::vector<std::pair<std::string, Field>> members;
  for (auto& [key, value] : value_->get_ref<Json::object_t&>()) {
    if (value.is_null() || std::ranges::count(read_, key) > 0) continue;
    members.emplace_back(key, member(key, &value));
  }
  return members;
}

std::vector<Field> Field::items() const {
  expect(is_list(), "an array");
  std::vector<Field> items;
  for (Json& item : *value_) {
    items.push_back({Value(value_, &item), fmt::format("{}[{}]", path_, items.size())});
  }
  return items;
}

std::string Field::take_text() const {
  expect(is_text(), "a string");
  return std::move(value_->get_ref<std::string&>());
}

std::string Field::c_string() const {
  expect(is_text(), "a string");
  const auto& text = value_->get_ref<const std::string&>();
  if (text.find('\0') != std::string::npos) refuse("must not hold the character U+0000");
  return text;
}

std::string Field::one_of(std::initializer_list<std::string_view> names) const {
  if (is_text() && std::ranges::count(names, value_->get_ref<const std::string&>()) > 0) {
    return c_string();
  }
  std::string kind;
  for (const std::string_view name : names) {
    kind += fmt::format("{}{}", kind.empty() ? "" : " or ", name);
  }
  refuse_as_not(kind);
}

bool Field::flag() const {
  expect(value_ && value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

std::int32_t Field::integer(std::int32_t least, std::int32_t most) const {
  const double number = value_ && value_->is_number() ? value_->get<double>() : NAN;
  if (!(number >= least && number <= most && number == std::floor(number))) {
    refuse_as_not(fmt::format("a whole number from {} to {}", least, most));
  }
  return static_cast<std::int32_t>(number);
}

std::uint64_t Field::bits() const {
  expect(value_ && value_->is_number_integer(), "a whole number of up to 64 bits");
  return value_->get<std::uint64_t>();
}

float Field::real(float least, float most) const {
  const float number = value_ && value_->is_number() ? value_->get<float>() : NAN;
  expect(number >= least && number <= most, fmt::format("a number from {} to {}", least, most));
  return number;
}

std::string Field::json() const { return value_->dump(); }

void Field::refuse(std::string_view predicate) const {
  throw RequestError(Status::BadRequest, fmt::format("{} {}", path_, predicate), path_);
}

Field Field::member(std::string_view key, Json* value) const {
  return {Value(value_, value), fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key)};
}

void Field::expect(bool holds, std::string_view kind) const {
  if (!holds) refuse_as_not(kind);
}

void Field::refuse_as_not(std::string_view kind) const {
  if (!*this) refuse(fmt::format("is missing: it must be {}", kind));
  const std::string found = json();
  refuse(fmt::format("must be {}, not {}{}", kind, found.substr(0, kMostQuotedBytes),
                     found.size() > kMostQuotedBytes ? "..." : ""));
}

}  // namespace vlm::cli::serve
