#include "proxy/groups/state/audit.h"

#include <fmt/core.h>

#include "storage/records/key_value.h"

namespace dogear::groups {

using storage::AuditRecord;

void Audit::apply(int64_t number, std::optional<std::string_view> value) {
  const auto user_in = [](std::string_view encoded) {
    const auto entry = storage::decode_value<AuditRecord>(encoded);
    return entry.via + " " + entry.user;
  };
  if (const auto old = entries_.extract(number)) {
    const auto share = shares_.find(user_in(old.mapped()));
    bytes_ -= old.mapped().size();
    share->second.bytes -= old.mapped().size();
    share->second.numbers.erase(number);
    if (share->second.numbers.empty()) shares_.erase(share);
  }
  if (!value) return;
  Share& share = shares_[user_in(*value)];
  entries_.emplace(number, *value);
  bytes_ += value->size();
  share.bytes += value->size();
  share.numbers.insert(number);
}

void Audit::add(StepContext& step, AuditRecord entry) {
  if (step.record_level < storage::steering_level) return;
  constexpr size_t longest_id = 1000;
  if (entry.group) entry.group->resize(protocol::utf8_prefix(*entry.group, longest_id).size());
  // The numbers of different partitions must differ too, since `dogear log import` puts them all into one.
  constexpr int32_t numbers_per_ms = 1 << 20;
  int64_t number = entry.time.time_since_epoch().count() * numbers_per_ms +
                   static_cast<int64_t>(std::hash<std::string>{}(entry.group.value_or("")) % numbers_per_ms);
  if (!entries_.empty()) number = std::max(number, entries_.rbegin()->first + 1);
  const std::string value = storage::encode_value(entry);
  step.effects.change.add(storage::KeyValue{storage::encode_key<AuditRecord>({}, number), value});
  apply(number, value);
  while (bytes_ > max_bytes) {
    const auto largest = std::ranges::max_element(shares_, {}, [](const auto& one) { return one.second.bytes; });
    const int64_t oldest = *largest->second.numbers.begin();
    storage::add_tombstone<AuditRecord>(step.effects.change, {}, oldest);
    apply(oldest, std::nullopt);
  }
}

void audit_client(StepContext& step, const GroupId& group, std::string action, std::string detail) {
  const Caller& caller = step.caller;
  step.effects.audit.push_back({.time = step.wall_clock,
                                .action = std::move(action),
                                .group = group.text,
                                .detail = std::move(detail),
                                .user = std::string(caller.user),
                                .via = std::string(caller.via),
                                .claimed = std::string(protocol::utf8_prefix(caller.client_id, Caller::longest_name)),
                                .host = std::string(caller.address())});
}

std::string audit_line(const AuditRecord& entry) {
  std::string line = "audit: action=" + entry.action;
  if (entry.group) line += " group=" + protocol::quoted(*entry.group);
  for (const auto& [name, text] : {std::pair{"user", &entry.user},
                                   {"via", &entry.via},
                                   {"claimed", &entry.claimed},
                                   {"host", &entry.host},
                                   {"detail", &entry.detail}}) {
    if (!text->empty()) line += fmt::format(" {}={}", name, protocol::quoted(*text));
  }
  return line;
}

}  // namespace dogear::groups
