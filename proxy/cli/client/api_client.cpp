#include "proxy/cli/client/api_client.h"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <future>

#include <boost/json/parse.hpp>
#include <fmt/core.h>

#include "proxy/admin/http/http.h"
#include "proxy/admin/http/url.h"
#include "proxy/cli/output/cells.h"
#include "proxy/cli/output/table.h"
#include "proxy/config/secrets.h"

namespace dogear::cli {

using namespace config;
namespace json = boost::json;

namespace {

// Who logged in, which sudo does not change. Containers and cron jobs have only the process's user.
std::string login_name() {
  std::array<char, 4096> buffer{};
  if (getlogin_r(buffer.data(), buffer.size()) == 0) return buffer.data();
  passwd entry{};
  passwd* found = nullptr;
  getpwuid_r(geteuid(), &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_name : fmt::format("uid {}", geteuid());
}

ApiRefusal failure(unsigned status, const json::object& answer) {
  return {status, answer.contains("error") ? cell(answer.at("error")) : fmt::format("HTTP {}", status)};
}

}  // namespace

std::string default_http() {
  const char* given = std::getenv("DOGEAR_HTTP");  // NOLINT(concurrency-mt-unsafe): nothing sets a variable
  return given != nullptr && *given != '\0' ? given : "127.0.0.1:9080";
}

json::object ApiClient::get(const std::string& path) const { return parse({200, fetch(path)}); }

void ApiClient::ask(ApiRequest request, const std::function<void(const json::object&)>& show) const {
  const admin::HttpResponse response =
      request.may_take_long ? call_with_progress(std::move(request)) : call(std::move(request));
  // Printed without parsing, which would take several times the answer's size in memory.
  if (flags_.json && response.status == 200 && response.content_type == "application/json")
    return fmt::print("{}", response.body);
  const json::object answer = parse(response);
  if (flags_.json) fmt::print("{}", response.body);
  // `release --all` can fail for only some groups, and its answer then lists both kinds.
  if (!flags_.json && (response.status == 200 || answer.contains("still_local"))) show(answer);
  if (response.status != 200) throw failure(response.status, answer);
}

void ApiClient::ask_and_edit(ApiRequest request, const std::function<void(json::object)>& show) const {
  const admin::HttpResponse response = call(std::move(request));
  json::object answer = parse(response);
  if (response.status == 200) return show(std::move(answer));
  if (flags_.json) fmt::print("{}", response.body);
  throw failure(response.status, answer);
}

std::string ApiClient::fetch(const std::string& path) const {
  admin::HttpResponse response = call({"GET", path});
  if (response.status != 200) throw failure(response.status, parse(response));
  return std::move(response.body);
}

admin::HttpResponse ApiClient::call(ApiRequest request) const {
  std::string_view address = flags_.http;
  std::optional<TlsContext> tls;
  if (address.starts_with("https://") || !flags_.ca.empty())
    tls = TlsContext::client(flags_.ca, {}, /*verify_name=*/true);
  if (address.starts_with("http://") || address.starts_with("https://")) address.remove_prefix(address.find("//") + 2);
  if (address.ends_with('/')) address.remove_suffix(1);

  admin::HttpRequest sent{
      request.method, "/v1/" + request.path, {{"dogear-user", login_name()}}, std::move(request.body)};
  if (const std::string token = read_http_token(flags_.token_file); !token.empty())
    sent.headers["authorization"] = "Bearer " + token;
  return admin::http_call(Endpoint::parse(address), tls, sent);
}

admin::HttpResponse ApiClient::call_with_progress(ApiRequest request) const {
  using namespace std::chrono_literals;
  const auto began = std::chrono::steady_clock::now();
  auto response = std::async(std::launch::async, [&] { return call(std::move(request)); });
  std::string shown;
  for (auto repeat_at = began + 5s; response.wait_for(1s) != std::future_status::ready;) {
    std::string line = activity();
    const auto now = std::chrono::steady_clock::now();
    if (now < repeat_at && (line == shown || line.empty())) continue;
    fmt::print(stderr, "dogear: after {} s: {}\n", (now - began) / 1s, line.empty() ? "still working" : line);
    shown = std::move(line);
    repeat_at = now + 5s;
  }
  return response.get();
}

// Empty if dogear does not say. The call that is being waited for reports any failure.
std::string ApiClient::activity() const {
  std::string text;
  try {
    const json::object answer = parse(call({"GET", "activity"}));
    if (!answer.contains("activity")) return text;
    for (const json::value& line : answer.at("activity").as_array())
      text += (text.empty() ? "" : "; ") + printable(cell(line));
  } catch (const std::runtime_error&) {
    return {};
  }
  return text;
}

json::object ApiClient::parse(const admin::HttpResponse& response) const {
  json::error_code not_json;
  json::value body = json::parse(response.body, not_json);
  if (body.is_object()) return std::move(body.get_object());
  if (response.status == 413 || response.status == 431)
    throw std::runtime_error("the request is larger than dogear accepts");
  throw std::runtime_error(fmt::format("what answers at {} is not dogear", flags_.http));
}

std::string group_path(const std::string& group) { return "groups/" + admin::percent_encode(group); }

}  // namespace dogear::cli
