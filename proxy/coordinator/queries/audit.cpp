// Writes and reads the audit, which records who changed what.
#include "proxy/coordinator/runtime/operation.h"

namespace dogear::coordinator {

using namespace groups;

void add_to_audit(const Job& job, const storage::AuditRecord& entry) {
  job.access->run_durably({}, [&](StepContext& step, Group&) { step.effects.audit.push_back(entry); });
}

std::string audit_text(const storage::AuditRecord& entry) { return audit_line(entry); }

std::vector<storage::AuditRecord> read_audit(const Job& job) {
  std::vector<std::string> encoded;
  job.access->run_on_partitions_durably([&](StepContext&, PartitionGroups& state) {
    for (const auto& [number, value] : state.audit().entries()) encoded.push_back(value);
  });
  std::vector<storage::AuditRecord> entries(encoded.size());
  std::ranges::transform(encoded, entries.begin(), storage::decode_value<storage::AuditRecord>);
  return entries;
}

}  // namespace dogear::coordinator
