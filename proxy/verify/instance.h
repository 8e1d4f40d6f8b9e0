#pragma once

#include <boost/json/object.hpp>

#include "proxy/net/endpoint.h"
#include "proxy/verify/options.h"
#include "proxy/verify/process.h"

namespace dogear::verify {

// A run's own ephemeral dogear, which it knows through the HTTP API alone. Calls throw std::runtime_error.
class Instance {
 public:
  Instance(const Options& options, const std::filesystem::path& folder);

  const std::string& bootstrap() const { return bootstrap_; }

  // `call` takes the path after /v1/. `call_on_group` takes what follows the run's group: nothing, or a slash and more.
  boost::json::object call(const std::string& method, const std::string& path,
                           const boost::json::object& body = {}) const;
  boost::json::object call_on_group(const std::string& method, const std::string& path,
                                    const boost::json::object& body = {}) const;
  bool sees_rule_fire(const std::string& id) const;  // waits for up to 100 ms
  void evict(const std::string& member) const;       // does nothing if it has already left

 private:
  std::string group_path_;
  std::optional<Process> process_;
  std::string bootstrap_;
  Endpoint http_;
};

// The end of a log file, to quote in a report.
std::vector<std::string> last_lines_of(const std::filesystem::path& file, size_t count);

}  // namespace dogear::verify
