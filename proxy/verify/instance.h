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

  // The path is after /v1/. The second is for the run's group, and its path begins with a slash or is empty.
  boost::json::object call(const std::string& method, const std::string& path,
                           const boost::json::object& body = {}) const;
  boost::json::object call_on_group(const std::string& method, const std::string& path,
                                    const boost::json::object& body = {}) const;
  bool sees_rule_fire(const std::string& id) const;  // within a moment
  void evict(const std::string& member) const;       // unless it has gone

 private:
  std::string group_path_;
  std::optional<Process> process_;
  std::string bootstrap_;
  Endpoint http_;
};

// Of a log, for a message.
std::vector<std::string> last_lines_of(const std::filesystem::path& file, size_t count);

}  // namespace dogear::verify
