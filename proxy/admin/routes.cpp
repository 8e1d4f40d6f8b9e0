#include "proxy/admin/routes.h"

#include <algorithm>

#include <absl/strings/str_split.h>
#include <boost/json/serialize.hpp>
#include <spdlog/spdlog.h>

#include "protocol/text.h"
#include "proxy/admin/group_reports.h"
#include "proxy/admin/url.h"

namespace dogear::admin {

namespace json = boost::json;
using shards::Moves;

namespace {

struct Call {
  const Services& services;
  const Target& target;
  GroupId group;

  std::string parameter(const std::string& name) const {
    const auto found = target.query.find(name);
    return found == target.query.end() ? "" : found->second;
  }
  Moves::Force force() const { return parameter("force") == "true" ? Moves::Force::yes : Moves::Force::no; }
};

HttpResponse json_response(const json::object& body, unsigned status = 200) {
  return {status, json::serialize(body) + "\n", "application/json"};
}

HttpResponse error_response(unsigned status, std::string_view message) {
  return json_response({{"error", json_text(message)}}, status);
}

HttpResponse refused(const GroupId& group, const Moves::Refusal& refusal) {
  using enum Moves::Refusal::Kind;
  const unsigned status = refusal.kind == not_found ? 404 : refusal.kind == not_now ? 409 : 503;
  return error_response(status, fmt::format("group {}: {}", protocol::quoted(group.text), refusal.message));
}

HttpResponse done(const GroupId& group, const Moves::Outcome& outcome) {
  if (!outcome) return refused(group, outcome.error());
  spdlog::info("group {}: by an operator: {}", protocol::quoted(group.text), *outcome);
  return json_response({{"group", json_text(group.text)}, {"result", json_text(*outcome)}});
}

json::object log_status(const storage::LocalLog& log) {
  using enum storage::Log::Health;
  const storage::LocalLogStats stats = log.stats();
  return {{"health", log.health() == writable ? "writable"
                     : log.health() == full   ? "full"
                                              : "failed"},
          {"error", json_text_or_null(stats.failure)},
          {"syncs", stats.syncs},
          {"journal_bytes", stats.journal_bytes},
          {"segment_bytes", stats.segment_bytes},
          {"compaction_running", stats.compaction_running},
          {"compactions_done", stats.compactions_done},
          {"compactions_failed", stats.compactions_failed},
          {"compaction_error", json_text_or_null(stats.last_compaction_error)}};
}

HttpResponse status(const Call& call) {
  shards::Shards& shards = call.services.shards;
  size_t local = 0;
  size_t in_conflict = 0;
  shards.run_on_all([&](groups::Turn&, groups::Group& group) {
    local += group.membership.has_value();
    in_conflict += !group.ownership.conflict.empty();
  });
  const shards::Mirror::Status mirror = call.services.mirror.status();
  const auto last_success =
      mirror.last_success ? json::value(mirror.last_success->time_since_epoch().count()) : json::value();
  return json_response({
      {"adoptions", shards.policy().observe_only ? "observe-only"
                    : shards.adoptions_stopped() ? "stopped"
                    : shards.full()              ? "full"
                                                 : "on"},
      {"local_groups", local},
      {"conflicts", in_conflict},
      {"conflicts_raised", shards.conflicts_raised()},
      {"mirror", json::object{{"enabled", mirror.enabled},
                              {"groups_behind", mirror.groups_behind},
                              {"groups_failing", mirror.groups_failing},
                              {"error", json_text_or_null(mirror.failure)},
                              {"last_success_ms", last_success}}},
      {"log", log_status(*call.services.log)},
  });
}

HttpResponse describe(const Call& call) {
  const auto report = describe_group(call.services.shards, call.services.client, call.group);
  return report ? json_response(*report) : refused(call.group, report.error());
}

HttpResponse release_all(const Call& call) {
  json::array released;
  json::array kept;
  for (const auto& [group, outcome] : call.services.moves.release_all(call.force())) {
    (outcome ? released : kept)
        .push_back(json::object{{"group", json_text(group.text)},
                                {"result", json_text(outcome ? *outcome : outcome.error().message)}});
  }
  const std::string result =
      fmt::format("adoptions are stopped; {} groups released, {} still local", released.size(), kept.size());
  spdlog::info("by an operator: {}", result);
  json::object body{{kept.empty() ? "result" : "error", result}, {"released", released}, {"still_local", kept}};
  return json_response(body, kept.empty() ? 200 : 409);
}

HttpResponse adopt_all(const Call& call) {
  if (call.services.shards.policy().observe_only) return error_response(409, "dogear runs with --observe-only");
  call.services.moves.resume_adoptions();
  spdlog::info("by an operator: adoptions are resumed");
  return json_response({{"result", "no group is pinned; each is adopted at its next join or commit"}});
}

HttpResponse backup(const Call& call) {
  const std::filesystem::path directory = call.parameter("directory");
  if (!directory.is_absolute()) return error_response(400, "directory must be an absolute path on dogear's machine");
  try {
    call.services.log->backup(directory);
  } catch (const std::runtime_error& error) {
    return error_response(409, error.what());
  }
  spdlog::info("by an operator: backed up to {}", protocol::quoted(directory.string()));
  return json_response({{"result", "backed up"}, {"directory", json_text(directory.string())}});
}

struct Route {
  std::string_view method;
  const char* path;  // "*" stands for a group id
  HttpResponse (*answer)(const Call&);
};

constexpr auto api = std::to_array<Route>({
    {"GET", "v1/status", status},
    {"GET", "v1/groups",
     [](const Call& call) { return json_response(list_groups(call.services.shards, call.services.client)); }},
    {"GET", "v1/groups/*", describe},
    {"DELETE", "v1/groups/*",
     [](const Call& call) { return done(call.group, call.services.moves.remove(call.group)); }},
    {"POST", "v1/groups/*/adopt",
     [](const Call& call) { return done(call.group, call.services.moves.adopt(call.group, call.force())); }},
    {"POST", "v1/groups/*/release",
     [](const Call& call) { return done(call.group, call.services.moves.release(call.group, call.force())); }},
    {"POST", "v1/adopt-all", adopt_all},
    {"POST", "v1/release-all", release_all},
    {"POST", "v1/backup", backup},
});

bool matches(const Route& route, const Target& target, GroupId& group) {
  const std::vector<std::string> pattern = absl::StrSplit(route.path, '/');
  return std::ranges::equal(pattern, target.path, [&](const std::string& wanted, const std::string& given) {
    if (wanted == "*") group = GroupId{given};
    return wanted == "*" || wanted == given;
  });
}

HttpResponse call_api(const Services& services, const HttpRequest& request, const Target& target) {
  bool known_path = false;
  for (const Route& route : api) {
    Call call{services, target};
    if (!matches(route, target, call.group)) continue;
    known_path = true;
    if (route.method != request.method) continue;
    if (call.group.text.size() > protocol::max_string_size)
      return error_response(400, "a group id has at most 32,767 bytes");
    try {
      return route.answer(call);
    } catch (const std::runtime_error& error) {
      return error_response(503, error.what());
    }
  }
  return known_path ? error_response(405, "that method is not allowed here")
                    : error_response(404, "there is no such route");
}

}  // namespace

HttpResponse Routes::answer(const HttpRequest& request) const {
  const std::optional<Target> target = Target::parse(request.target);
  if (!target) return error_response(400, "the path is malformed");
  if (target->path == std::vector<std::string>{"healthz"} || target->path == std::vector<std::string>{"readyz"}) {
    if (request.method != "GET") return error_response(405, "that method is not allowed here");
    return target->path.front() == "readyz" ? readiness() : HttpResponse{200, "alive\n"};
  }
  if (const auto refusal = guard_.refusal(request)) return error_response(refusal->first, refusal->second);
  if (phase_ != Phase::serving)
    return error_response(503, phase_ == Phase::starting ? "dogear is starting" : "dogear is stopping");
  return call_api(services_, request, *target);
}

HttpResponse Routes::readiness() const {
  const Phase phase = phase_;
  if (phase == Phase::starting) return {503, "starting: loading offsets or waiting for the cluster\n"};
  if (phase == Phase::stopping) return {503, "stopping\n"};
  if (services_.log->health() == storage::Log::Health::failed) return {503, "the offset log has failed\n"};
  return {200, "ready\n"};
}

}  // namespace dogear::admin
