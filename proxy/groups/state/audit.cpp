#include "proxy/groups/state/audit.h"

#include <fmt/core.h>

#include "storage/records/key_value.h"

namespace dogear::groups {

using storage::AuditRecord;

void Audit::apply(int64_t number, std::optional<std::string_view> value) {
  if (const auto old = entries_.extract(number)) bytes_ -= old.mapped().size();
  if (value) bytes_ += entries_.emplace(number, *value).first->second.size();
}

void Audit::add(StepContext& step, const AuditRecord& entry) {
  if (step.record_level < storage::steering_level) return;
  // The numbers of different partitions must differ too, since `dogear log import` puts them all into one.
  constexpr int32_t numbers_per_ms = 1 << 20;
  int64_t number = entry.time.time_since_epoch().count() * numbers_per_ms +
                   static_cast<int64_t>(std::hash<std::string>{}(entry.group.value_or("")) % numbers_per_ms);
  if (!entries_.empty()) number = std::max(number, entries_.rbegin()->first + 1);
  const std::string value = storage::encode_value(entry);
  step.effects.change.add(storage::KeyValue{storage::encode_key<AuditRecord>({}, number), value});
  apply(number, value);
  while (bytes_ > max_bytes) {
    storage::add_tombstone<AuditRecord>(step.effects.change, {}, entries_.begin()->first);
    apply(entries_.begin()->first, std::nullopt);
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
