// The routes with which a test reads what has happened to a group.
#include <absl/strings/numbers.h>

#include "protocol/errors.h"
#include "proxy/admin/routes/api.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace coordinator;

namespace {

json::object entry_row(const EventLog::Entry& entry) {
  json::array offsets;
  for (const auto& one : entry.offsets) {
    offsets.push_back(json::object{{"topic", json_text(one.topic)},
                                   {"partition", one.partition},
                                   {"offset", one.offset},
                                   {"error", protocol::name_of(one.error)}});
  }
  json::array partitions;
  for (const auto& [topic, index] : entry.partitions)
    partitions.push_back(json::object{{"topic", json_text(topic)}, {"partition", index}});
  return {{"number", entry.number},
          {"time_ms", json_number(entry.time)},
          {"kind", entry.kind},
          {"api", json_text_or_null(entry.api)},
          {"outcome", json_text_or_null(entry.outcome)},
          {"client_id", json_text_or_null(entry.client_id)},
          {"member", json_text_or_null(entry.member.text)},
          {"generation", or_null(entry.generation)},
          {"offsets", std::move(offsets)},
          {"partitions", std::move(partitions)},
          {"text", json_text_or_null(entry.text)}};
}

json::object read_record(const Call& call) {
  uint64_t after = 0;
  if (call.target.query.contains("after") && !absl::SimpleAtoi(call.parameter("after"), &after))
    throw Refusal(Refusal::invalid, "after must be an entry's number");
  const EventLog::Events record = read_events(call.job, call.group, after);
  json::array entries;
  for (const auto& entry : record.entries) entries.push_back(entry_row(entry));
  return {{"group", json_text(call.group.text)},
          {"entries", std::move(entries)},
          {"last", record.last},
          {"dropped", record.dropped}};
}

json::object clear_record(const Call& call) {
  clear_events(call.job, call.group);
  return {{"group", json_text(call.group.text)}, {"result", "its record is cleared"}};
}

}  // namespace

std::span<const Route> record_routes() {
  static constexpr auto routes = std::to_array<Route>({
      {"GET", "v1/groups/*/record", Route::Reach::owner, read_record},
      {"DELETE", "v1/groups/*/record", Route::Reach::owner, clear_record},
  });
  return routes;
}

}  // namespace dogear::admin
