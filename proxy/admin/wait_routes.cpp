// The route with which a test waits for a group.
#include <fmt/format.h>

#include "protocol/text.h"
#include "proxy/admin/waiting.h"
#include "proxy/groups/transactions.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace groups;
using namespace std::chrono_literals;

namespace {

constexpr std::string_view unknown_group = "dogear coordinates no such group";

Look look_at_members(const Call& call, size_t wanted) {
  return call.errand.run_durably(call.group, [&](Turn&, Group& group) -> Look {
    if (!group.membership) return {wanted == 0 && group.move.visitors.empty(), std::string(unknown_group)};
    const Membership& membership = *group.membership;
    const bool settled = membership.empty() || membership.state_name() == "Stable";
    std::string state = fmt::format("the group is {} with {} members", membership.state_name(), membership.size());
    if (const auto awaited = membership.awaited(); !settled && !awaited.empty())
      state += ", and waits for " + protocol::quoted(awaited.front().id.text);
    return {settled && membership.size() == wanted, state};
  });
}

// A transaction's end is seen by the mirror's next round, which need not be waited for.
void hurry_transactions(Turn& turn, const Group& group) { turn.effects.wake_mirror |= has_candidates(group); }

Look look_at_offset(const Call& call, const std::string& topic, int32_t partition, int64_t wanted) {
  return call.errand.run_durably(call.group, [&](Turn& turn, Group& group) -> Look {
    hurry_transactions(turn, group);
    if (!group.membership) return {false, std::string(unknown_group)};
    const Offset* offset = OffsetTable::find(group.offsets.of(topic), partition);
    const std::string open = is_unstable(group, topic, partition) ? ", and a transaction is open on it" : "";
    if (offset == nullptr) return {false, "the partition has no offset" + open};
    return {offset->offset >= wanted, fmt::format("the partition is at {}{}", offset->offset, open)};
  });
}

// The ends are asked for every time, since a test that has just produced must not be told of the lag before that.
Look look_at_lag(const Call& call, std::set<std::string> names) {
  if (names.empty()) {
    call.errand.run(call.group, [&](Turn&, Group& group) {
      for (const auto& [name, offsets] : group.offsets.topics()) names.insert(name);
      for (const Holder& holder : group.membership ? group.membership->holders() : std::vector<Holder>{}) {
        for (const auto& topic : holder.topics) names.insert(topic.name);
      }
    });
  }
  const auto logs = cluster::read_logs(call.services.client, names);
  if (!logs) return {false, "the cluster cannot be asked: " + logs.error().message, 100ms};
  return call.errand.run_durably(call.group, [&](Turn& turn, Group& group) -> Look {
    hurry_transactions(turn, group);
    if (!group.membership) return {false, std::string(unknown_group), 25ms};
    if (logs->empty())
      return {false, names.empty() ? "it has neither offsets nor partitions" : "there is no such topic", 25ms};
    for (const auto& [name, log] : *logs) {
      for (int32_t index = 0; const auto& ends : log.partitions) {
        const Offset* offset = OffsetTable::find(group.offsets.of(name), index);
        const std::string where = fmt::format("partition {} of topic {}", index++, protocol::quoted(name));
        if (!ends) return {false, where + " has no leader", 100ms};
        const bool has_offset = offset != nullptr && offset->belongs_to(log.id) && offset->offset >= 0;
        if (std::max(has_offset ? offset->offset : 0, ends->start) >= ends->end) continue;
        return {false,
                fmt::format(
                    "{} ends at {}, and {}", where, ends->end,
                    has_offset ? fmt::format("the group is at {}", offset->offset) : "the group has no offset for it"),
                25ms};
      }
    }
    return {true, "the group has no lag"};
  });
}

json::object wait(const Call& call) {
  const Fields body = Fields::of_body(call, {"members", "topic", "partition", "offset", "no_lag", "timeout_ms"});
  if (int{body.has("members")} + int{body.has("offset")} + int{body.flag("no_lag")} != 1)
    throw ApiError(400, "wait for exactly one of members, offset and no_lag");
  if ((body.has("partition") && !body.has("offset")) || (body.has("topic") && body.has("members")))
    throw ApiError(400, "partition goes with offset, and topic with offset or no_lag");
  const std::string group = "group " + protocol::quoted(call.group.text);
  constexpr int64_t largest_int32 = std::numeric_limits<int32_t>::max();
  if (body.has("members")) {
    const auto members = static_cast<size_t>(body.number("members", 0, largest_int32));
    return wait_until(call, body, fmt::format("{} to be stable with {} members", group, members),
                      [&] { return look_at_members(call, members); });
  }
  if (body.flag("no_lag")) {
    const auto topics = body.has("topic") ? std::set{body.text("topic")} : std::set<std::string>{};
    return wait_until(call, body, group + " to have no lag", [&] { return look_at_lag(call, topics); });
  }
  const std::string topic = body.text("topic");
  const auto partition = static_cast<int32_t>(body.number("partition", 0, largest_int32));
  const int64_t offset = body.number("offset", 0);
  return wait_until(call, body,
                    fmt::format("{} to commit offset {} of partition {} of topic {}", group, offset, partition,
                                protocol::quoted(topic)),
                    [&] { return look_at_offset(call, topic, partition, offset); });
}

}  // namespace

std::span<const Route> wait_routes() {
  static constexpr auto routes = std::to_array<Route>({
      {"POST", "v1/groups/*/wait", Route::Reach::owner, wait, nullptr, /*only_waits=*/true},
  });
  return routes;
}

}  // namespace dogear::admin
