#include "proxy/admin/routes/fault_copies.h"

#include <spdlog/spdlog.h>

#include "protocol/text.h"
#include "proxy/admin/routes/fault_rows.h"
#include "proxy/admin/routes/instances.h"

namespace dogear::admin {

namespace json = boost::json;
using faults::Faults;

namespace {

// Each instance has its own counts for a rule. The copy takes the highest, so that a spent rule does not fire again.
void add_copy(std::vector<Faults::Copy>& copies, Faults::Copy copy) {
  const auto known = std::ranges::find(copies, copy.rule.id, [](const Faults::Copy& one) { return one.rule.id; });
  if (known == copies.end()) return copies.push_back(std::move(copy));
  Faults::Used& used = known->used;
  used = {std::max(used.matched, copy.used.matched), std::max(used.fired, copy.used.fired),
          std::max(used.time, copy.used.time)};
}

}  // namespace

void copy_fault_rules(const Services& services) {
  std::vector<Faults::Copy> copies;
  for (const json::object& answer : ask_other_instances(list_fault_rules_step, services, "used=true")) {
    for (const json::value& row : answer.at("rules").as_array()) {
      try {
        add_copy(copies, copy_in(row.as_object()));
      } catch (const Refusal& refusal) {
        spdlog::warn("cannot copy the fault rule {}: {}", protocol::quoted(row.at("id").as_string()), refusal.what());
      }
    }
  }
  if (const size_t count = services.faults->take_copies(std::move(copies)); count > 0)
    spdlog::info("copied {} fault rules from the other instances", count);
}

}  // namespace dogear::admin
