#include "proxy/verify/instance.h"

#include <fstream>
#include <thread>

#include <absl/strings/str_split.h>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "proxy/admin/http/http.h"
#include "proxy/admin/http/url.h"

namespace dogear::verify {

namespace json = boost::json;
using namespace std::chrono_literals;

namespace {

// Each step of a KIP-848 rebalance would otherwise take five seconds.
constexpr std::string_view quick_heartbeats = "[coordinator]\ngroup.consumer.heartbeat.interval.ms = 500\n";

}  // namespace

Instance::Instance(const Options& options, const std::filesystem::path& folder)
    : group_path_("groups/" + admin::percent_encode(options.group)) {
  std::vector<std::string> command{std::filesystem::read_symlink("/proc/self/exe"),
                                   "serve",
                                   "--ephemeral",
                                   "--enable-faults",
                                   "--start-timeout-ms=30s",
                                   "--threads=1"};
  command.insert(command.end(), options.serve_flags.begin(), options.serve_flags.end());
  if (!options.has_config_file) {
    std::ofstream(folder / "dogear.toml") << quick_heartbeats;
    command.push_back("--config=" + (folder / "dogear.toml").string());
  }
  const auto [announcements, output] = File::pipe();
  process_.emplace(command, std::map<std::string, std::string>{{"DOGEAR_HTTP_TOKEN", ""}}, output,
                   File::to_append(folder / "dogear.log"));

  std::string line;
  for (; !line.ends_with('\n'); line += announcements.take()) {
    Supervision::check();
    if (process_->ending())
      throw std::runtime_error(fmt::format("the ephemeral instance did not start: {}",
                                           fmt::join(last_lines_of(folder / "dogear.log", 1), "")));
    std::this_thread::sleep_for(5ms);
  }
  const json::value ports = json::parse(line);
  bootstrap_ = ports.at("bootstrap").as_string();
  http_ = Endpoint::parse(ports.at("http").as_string());
}

json::object Instance::call(const std::string& method, const std::string& path, const json::object& body) const {
  const admin::HttpResponse response =
      admin::http_call(http_, std::nullopt,
                       {method, "/v1/" + path, {{"dogear-user", "verify"}}, body.empty() ? "" : json::serialize(body)});
  json::object answer = json::parse(response.body).as_object();
  if (response.status != 200)
    throw std::runtime_error("the ephemeral instance: " + std::string(answer.at("error").as_string()));
  return answer;
}

json::object Instance::call_on_group(const std::string& method, const std::string& path,
                                     const json::object& body) const {
  return call(method, group_path_ + path, body);
}

bool Instance::sees_rule_fire(const std::string& id) const try {
  call("POST", "faults/wait", {{"id", id}, {"timeout_ms", 100}});
  return true;
} catch (const std::runtime_error&) {
  return false;
}

void Instance::evict(const std::string& member) const try {
  call_on_group("POST", "/evict", {{"member", member}});
} catch (const std::runtime_error&) {
  const json::object group = call_on_group("GET", "");
  if (std::ranges::any_of(group.at("members").as_array(),
                          [&](const json::value& one) { return one.at("id") == json::string(member); }))
    throw;
}

std::vector<std::string> last_lines_of(const std::filesystem::path& file, size_t count) {
  constexpr std::streamoff most_bytes = 4096;
  std::ifstream stream(file, std::ios::binary | std::ios::ate);
  stream.seekg(std::max<std::streamoff>(stream.tellg() - most_bytes, 0));
  std::vector<std::string> lines =
      absl::StrSplit(std::string(std::istreambuf_iterator<char>(stream), {}), '\n', absl::SkipWhitespace());
  lines.erase(lines.begin(), lines.end() - static_cast<ptrdiff_t>(std::min(count, lines.size())));
  return lines;
}

}  // namespace dogear::verify
