#include "proxy/groups/state/audit.h"

#include "tests/unit/groups/steered_group.h"

namespace dogear::groups {
namespace {

TEST_CASE_FIXTURE(ReadingGroup, "one user's entries do not push another's out of the audit") {
  run([](StepContext& step, Group&) {
    step.effects.audit.push_back({.action = "delete", .user = "ada"});
    for (int i = 0; i < 1500; ++i)
      step.effects.audit.push_back(
          {.action = "resume", .group = std::string(1500, 'g'), .detail = std::string(1000, 'd'), .user = "bob"});
  });
  restart();
  run_on_coordinator([](StepContext&, PartitionGroups& all) {
    const auto& entries = all.audit().entries();
    CHECK(storage::decode_value<storage::AuditRecord>(entries.begin()->second).user == "ada");
    CHECK(entries.size() == Audit::max_bytes / entries.rbegin()->second.size() + 1);
  });
}

}  // namespace
}  // namespace dogear::groups
