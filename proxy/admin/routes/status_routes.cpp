// The routes about dogear itself.
#include <spdlog/spdlog.h>

#include "protocol/text.h"
#include "proxy/admin/routes/api.h"
#include "proxy/peers/link.h"
#include "proxy/relay/relay.h"

namespace dogear::admin {

namespace json = boost::json;

namespace {

std::string_view health_of(const storage::Log& log) {
  using enum storage::Log::Health;
  return log.health() == writable ? "writable" : log.health() == full ? "full" : "failed";
}

json::object log_status(const storage::Log& log, const storage::LocalLog* folder) {
  const storage::LocalLogStats stats = folder != nullptr ? folder->stats() : storage::LocalLogStats{};
  return {{"storage", folder != nullptr ? "local" : "memory"},
          {"health", health_of(log)},
          {"error", json_text_or_null(stats.failure)},
          {"syncs", stats.syncs},
          {"journal_bytes", stats.journal_bytes},
          {"segment_bytes", stats.segment_bytes},
          {"compaction_running", stats.compaction_running},
          {"compactions_done", stats.compactions_done},
          {"compactions_failed", stats.compactions_failed},
          {"compaction_error", json_text_or_null(stats.last_compaction_error)}};
}

// It has the local log's fields, so that one script reads both.
json::object log_status(const storage::ReplicatedLog& log) {
  const storage::ReplicatedLog::Stats stats = log.stats();
  return {{"storage", "replicated"},
          {"health", log.is_cut_off() ? "unavailable" : health_of(log)},
          {"error", json_text_or_null(stats.failure)},
          {"syncs", stats.writes},
          {"journal_bytes", stats.topic_bytes},
          {"segment_bytes", 0},
          {"compaction_running", false},
          {"compactions_done", stats.compactions_done},
          {"compactions_failed", stats.compactions_failed},
          {"compaction_error", nullptr}};
}

json::object status(const Call& call) {
  constexpr auto adoptions = std::to_array<std::string_view>({"on", "observe-only", "stopped", "full"});
  const coordinator::Status now = read_status(call.job);
  const peers::Peers* peers = call.services.peers;
  json::object log = peers != nullptr ? log_status(peers->directory.log())
                                      : log_status(call.services.coordinator.log(), call.services.local_log);
  json::object instance{{"address", peers != nullptr ? json_text(peers->directory.own_address()) : json::value()},
                        {"partitions", now.partitions},
                        {"local_groups", now.local_groups},
                        {"health", log["health"]},
                        {"mirror_last_success_ms", or_null(now.mirror.last_success)}};
  return {
      {"adoptions", adoptions.at(std::to_underlying(now.adoptions))},
      {"local_groups", now.local_groups},
      {"conflicts", now.conflicts},
      {"conflicts_raised", now.conflicts_raised},
      {"mirror", json::object{{"enabled", now.mirror.enabled},
                              {"groups_behind", now.mirror.groups_behind},
                              {"groups_failing", now.mirror.groups_failing},
                              {"error", json_text_or_null(now.mirror.failure)}}},
      {"log", std::move(log)},
      {"instances", json::array{std::move(instance)}},
  };
}

// The summary shows the oldest mirror success, and the health of an instance whose log is not writable.
HttpResponse finish_status(const Call& /*call*/, json::object status) {
  json::value oldest = status["instances"].at(0).at("mirror_last_success_ms");
  for (const json::value& instance : status["instances"].as_array()) {
    const json::value& time = instance.at("mirror_last_success_ms");
    if (time.is_null() || (!oldest.is_null() && time.as_int64() < oldest.as_int64())) oldest = time;
    json::value& health = status["log"].at("health");
    if (instance.at("health") != "writable" && health != "failed") health = instance.at("health");
  }
  status["mirror"].as_object()["last_success_ms"] = oldest;
  return json_response(status);
}

json::object backup(const Call& call) {
  if (call.services.local_log == nullptr) throw Refusal(Refusal::not_now, "this dogear has no data folder to back up");
  const std::filesystem::path directory = call.parameter("directory");
  if (!directory.is_absolute())
    throw Refusal(Refusal::invalid, "directory must be an absolute path on dogear's machine");
  try {
    call.services.local_log->backup(directory);
  } catch (const std::runtime_error& error) {
    throw Refusal(Refusal::not_now, error.what());
  }
  spdlog::info("by an operator: backed up to {}", protocol::quoted(directory.string()));
  return {{"result", "backed up"}, {"directory", json_text(directory.string())}};
}

json::object advertise(const Call& call) try {
  const Endpoint address = Endpoint::parse(call.parameter("address"));
  if (!call.services.relay->brokers().set_advertised(address))
    throw Refusal(Refusal::not_now, "the address can be changed only with --single-port");
  return {{"result", json_text("clients are now sent to " + address.text())}};
} catch (const std::invalid_argument& error) {
  throw Refusal(Refusal::invalid, error.what());
}

json::object activity(const Call& call) {
  json::array lines;
  for (const std::string& line : read_activity(call.job)) lines.push_back(json_text(line));
  return {{"activity", std::move(lines)}};
}

}  // namespace

std::span<const Route> status_routes() {
  static constexpr auto routes = std::to_array<Route>({
      {"GET", "v1/status", Route::Reach::everywhere, status, finish_status},
      {"POST", "v1/backup", Route::Reach::here, backup},
      {"POST", "v1/advertise", Route::Reach::here, advertise},
      {"GET", "v1/activity", Route::Reach::everywhere, activity},
  });
  return routes;
}

}  // namespace dogear::admin
