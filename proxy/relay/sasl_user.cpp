#include "proxy/relay/sasl_user.h"

#include <vector>

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <boost/json/parse.hpp>

namespace dogear::relay {
namespace {

constexpr int max_parts = 64;

std::vector<std::string> parts_of(std::string_view text, char separator) {
  return absl::StrSplit(std::string(text), absl::MaxSplits(separator, max_parts - 1));
}

// RFC 4616: the name to act as, the user's, and the password.
std::string plain_user(std::string_view message) {
  const std::vector<std::string> parts = parts_of(message, '\0');
  return parts.size() == 3 ? parts[1] : "";
}

// RFC 5802: two fields about channel binding come first, and perhaps an extension.
std::string scram_user(std::string_view message) {
  const std::vector<std::string> parts = parts_of(message, ',');
  const size_t at = parts.size() > 2 && parts[2].starts_with("m=") ? 3 : 2;
  if (parts.size() <= at || !parts[at].starts_with("n=")) return "";
  return absl::StrReplaceAll(parts[at].substr(2), {{"=2C", ","}, {"=3D", "="}});
}

// RFC 7628: the token comes first after the header, and its subject is what Kafka takes for the user by default.
std::string bearer_user(std::string_view message) {
  const std::vector<std::string> fields = parts_of(message, '\x01');
  // Of several tokens, the broker checks only one.
  if (fields.size() < 2 || !fields[1].starts_with("auth=") || message.find("\001auth=") != message.rfind("\001auth="))
    return "";
  const std::vector<std::string> parts = parts_of(fields[1], '.');
  std::string claims;
  if (parts.size() != 3 || !absl::WebSafeBase64Unescape(parts[1], &claims)) return "";
  boost::json::error_code error;
  const boost::json::value parsed = boost::json::parse(claims, error);
  const boost::json::value* subject = error ? nullptr : parsed.find_pointer("/sub", error);
  return subject != nullptr && subject->is_string() ? std::string(subject->get_string()) : "";
}

}  // namespace

std::string sasl_user(std::string_view mechanism, std::string_view message) {
  if (mechanism == "PLAIN") return plain_user(message);
  if (mechanism.starts_with("SCRAM")) return scram_user(message);
  return mechanism == "OAUTHBEARER" ? bearer_user(message) : "";
}

}  // namespace dogear::relay
