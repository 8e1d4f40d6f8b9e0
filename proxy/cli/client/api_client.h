// Calls a running dogear's HTTP API.
#pragma once

#include <functional>
#include <string>

#include <boost/json/object.hpp>

namespace dogear::admin {
struct HttpResponse;
}

namespace dogear::cli {

// What every command that asks a running dogear takes.
struct ApiFlags {
  std::string http = "127.0.0.1:9080";
  std::string ca;
  std::string token_file;
  bool json = false;
};

struct ApiRequest {
  std::string method;
  std::string path;  // after /v1/, with its query
  std::string body;
  bool may_take_long = method != "GET";  // so its progress is shown, on standard error
};

// A call throws std::runtime_error with the reason that it failed.
class ApiClient {
 public:
  explicit ApiClient(ApiFlags flags) : flags_(std::move(flags)) {}

  // With --json the answer is printed as it came; otherwise `show` prints it.
  void ask(ApiRequest request, const std::function<void(const boost::json::object&)>& show) const;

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
