// Calls a running dogear's HTTP API.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>

#include <boost/json/object.hpp>

namespace dogear::admin {
struct HttpResponse;
}

namespace dogear::cli {

// Without --http: DOGEAR_HTTP, or this machine's usual port.
std::string default_http();

// What every command that asks a running dogear takes.
struct ApiFlags {
  std::string http = default_http();
  std::string ca;
  std::string token_file;
  bool json = false;
};

struct ApiRequest {
  std::string method;
  std::string path;  // after /v1/, with its query
  std::string body;
  bool may_take_long = method != "GET";  // if so, progress is shown on standard error
};

// dogear has answered, and said no.
struct ApiRefusal : std::runtime_error {
  ApiRefusal(unsigned code, const std::string& reason) : runtime_error(reason), status(code) {}

  unsigned status;
};

// A call throws std::runtime_error with the reason that it failed.
class ApiClient {
 public:
  explicit ApiClient(ApiFlags flags) : flags_(std::move(flags)) {}

  // With --json the answer is printed as it came; otherwise `show` prints it.
  void ask(ApiRequest request, const std::function<void(const boost::json::object&)>& show) const;

  // For a command that filters the answer. `show` is called even with --json, and must then print JSON.
  void ask_and_edit(ApiRequest request, const std::function<void(boost::json::object)>& show) const;

  // The answer to a GET, whatever --json says.
  boost::json::object get(const std::string& path) const;

  // The body of an answer that is not JSON.
  std::string fetch(const std::string& path) const;

  const ApiFlags& flags() const { return flags_; }

 private:
  admin::HttpResponse call(ApiRequest request) const;
  admin::HttpResponse call_with_progress(ApiRequest request) const;
  std::string activity() const;
  boost::json::object parse(const admin::HttpResponse& response) const;

  ApiFlags flags_;
};

std::string group_path(const std::string& group);

}  // namespace dogear::cli
