#include "proxy/coordinator/ownership/adoption_steps.h"

namespace dogear::coordinator {

using namespace groups;

Task<UpstreamGroup> prepare_adoption(const ShardAccess& access, UpstreamReader& reader, const GroupId& id) {
  UpstreamGroup upstream = co_await reader.describe();
  if (!upstream.exists) co_return upstream;
  if (upstream.has_members()) {
    if (!access.run(id, [&](StepContext& step, Group& group) { return may_adopt_live(step, group, upstream); }).value)
      throw Refusal(Refusal::not_now, id, "it has members on the cluster");
    co_await reader.remove_members(upstream);
  }
  Offsets offsets = co_await reader.read_stable_offsets();
  std::vector<std::string> names;
  std::ranges::transform(offsets, std::back_inserter(names), &Offsets::value_type::name);
  const std::vector<std::optional<Uuid>> ids = co_await reader.topic_ids(names);
  for (size_t index = 0; index < ids.size(); ++index) {
    if (ids[index]) upstream.offsets.emplace_back(std::move(offsets[index])).id = *ids[index];
  }
  if (!upstream.classic.protocol_type.empty()) upstream.expiry_was_reset = co_await reader.reset_expiry();
  co_return upstream;
}

}  // namespace dogear::coordinator
