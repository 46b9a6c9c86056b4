#include "engine/schema/formats.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace vlm::engine::schema {
namespace {

constexpr std::array<std::string_view, 5> kFreeFormats = {"binary", "password", "path", "file-path",
                                                          "directory-path"};

std::string date() {
  const std::string fourth = "(0[48]|[2468][048]|[13579][26])";
  const std::string leap_day = R"((\d\d)" + fourth + "|" + fourth + "00)-02-29";
  const std::string day = R"((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8]))"
                          "|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31";
  return R"((?!0000)(\d{4}-()" + day + ")|" + leap_day + ")";
}

std::string time_of_day() {
  const std::string clock = R"(([01]\d|2[0-3]):[0-5]\d)";
  return clock + R"(:[0-5]\d(\.\d{1,9})?(Z|[+-])" + clock + ")";
}

/// RFC 3339's: no unit is skipped between two others. The digits keep it within a timedelta.
std::string duration() {
  return fmt::format("P({0}W|({0}D|{0}M({0}D)?|{0}Y({0}M({0}D)?)?)({1})?|{1})", R"(\d{1,5})",
                     R"(T(\d{1,5}H(\d{1,5}M(\d{1,5}S)?)?|\d{1,5}M(\d{1,5}S)?|\d{1,5}S))");
}

std::string uuid(std::string_view version, std::string_view variant) {
  return fmt::format("{0}{{8}}-{0}{{4}}-{1}{0}{{3}}-{2}{0}{{3}}-{0}{{12}}", R"([\da-fA-F])",
                     version, variant);
}

std::string ipv4() {
  return fmt::format(R"(({0}\.){{3}}{0})", R"((25[0-5]|(2[0-4]|1\d|[1-9])?\d))");
}

std::string ipv6() {
  const auto groups = [](int least, int most) {
    return fmt::format("({0}(:{0}){{{1},{2}}})", R"([\da-fA-F]{1,4})", least - 1, most - 1);
  };
  std::string forms = groups(8, 8) + "|" + groups(7, 7) + "::|::" + groups(1, 7) + "?";
  for (int before = 1; before < 7; ++before) {
    forms += "|" + groups(before, before) + "::" + groups(1, 7 - before) + "?";
  }
  return "(" + forms + ")";
}

/// Two hyphens in a row would make a label Punycode. A last label of digits would be an address.
std::string host(std::string_view dots) {
  return R"(([a-zA-Z\d](-?[a-zA-Z\d]){0,30}\.))" + std::string(dots) + "[a-zA-Z]{2,24}";
}

std::string email() { return R"([\w+-]+(\.[\w+-]+)*@)" + host("{1,4}"); }

std::string uri() {
  const std::string character = R"(([\w.~!$&'()*+,;=:@/-]|%[\da-fA-F]{2}))";
  const std::string port = R"((:([1-5]\d{4}|[1-9]\d{0,3}))?)";
  const std::string tail = "(" + character + R"(|\?)*)";
  return R"([a-z][a-z\d+.-]{0,15}://()" + host("*") + "|" + ipv4() + ")" + port + "([/?]" + tail +
         ")?(#" + tail + ")?";
}

/// The bits that padding leaves over are zero.
std::string base64(std::string_view last_two) {
  return fmt::format("({0}{{4}})*({0}[AQgw]==|{0}{{2}}[AEIMQUYcgkosw048]=)?",
                     fmt::format(R"([A-Za-z\d{}])", last_two));
}

std::optional<std::string> whole_pattern(std::string_view format) {
  if (format == "date") return date();
  if (format == "time") return time_of_day();
  if (format == "date-time") return date() + "T" + time_of_day();
  if (format == "duration") return duration();
  if (format == "uuid") return uuid(R"([\da-fA-F])", R"([\da-fA-F])");
  if (format.size() == 5 && format >= "uuid1" && format <= "uuid8") {
    return uuid(format.substr(4), "[89abAB]");
  }
  if (format == "email") return email();
  if (format == "name-email") return "([A-Za-z]+( [A-Za-z]+)* <" + email() + ">|" + email() + ")";
  if (format == "hostname") return host("{0,3}");
  if (format == "uri") return uri();
  if (format == "ipv4") return ipv4();
  if (format == "ipv6") return ipv6();
  if (format == "ipvanyaddress") return ipv4() + "|" + ipv6();
  const auto ipv4_interface = [] { return ipv4() + R"(/(3[0-2]|[12]?\d))"; };
  const auto ipv6_interface = [] { return ipv6() + R"(/(12[0-8]|(1[01]|[1-9])?\d))"; };
  if (format == "ipv4interface") return ipv4_interface();
  if (format == "ipv6interface") return ipv6_interface();
  if (format == "ipvanyinterface") return ipv4_interface() + "|" + ipv6_interface();
  if (format == "base64") return base64("+/");
  if (format == "base64url") return base64("_-");
  if (format == "fraction") return R"(-?\d{1,20}(/[1-9]\d{0,19}|\.\d{1,20})?)";
  return std::nullopt;
}

}  // namespace

std::optional<std::string> format_pattern(std::string_view format) {
  if (std::ranges::count(kFreeFormats, format) > 0) return "";
  const std::optional<std::string> pattern = whole_pattern(format);
  return pattern ? std::optional("^(" + *pattern + ")$") : std::nullopt;
}

}  // namespace vlm::engine::schema
