// Changes to many groups' offsets.
#include <fmt/core.h>

#include "proxy/coordinator/mirror/mirror.h"
#include "proxy/coordinator/offsets/imports.h"
#include "proxy/coordinator/offsets/offset_edits.h"

namespace dogear::coordinator {

using namespace groups;

namespace {

// What the edits of these groups share, once all have been compared with the cluster.
std::shared_ptr<OffsetEdits::Known> prepare_edits(const Job& job, const std::vector<GroupId>& ids) {
  constexpr size_t few_groups = 10;  // are asked about one by one
  auto known = std::make_shared<OffsetEdits::Known>();
  if (ids.size() > few_groups) known->listing = std::make_unique<SharedListing>();
  std::ignore = job.mirror.reader().compare(*job.access, ids, cluster::Patience::usual);  // each edit tries again
  return known;
}

}  // namespace

void import_offsets(const Job& job, const Import& import, EditOptions options,
                    const std::function<void(EditPlan)>& each) {
  const auto known = prepare_edits(job, import.groups);
  for (size_t index = 0; index < import.groups.size(); ++index) {
    if (!job.covers(import.groups[index])) continue;
    job.activity->set(
        fmt::format("{} group {} of {}", options.execute ? "importing" : "checking", index + 1, import.groups.size()));
    each(OffsetEdits(job, import.groups[index], options, known)
             .import(import.changes_of(index), OffsetEdits::Mode::over));
  }
}

size_t replace_offsets(const Job& job, std::map<GroupId, std::vector<OffsetChange>> offsets,
                       const std::optional<GroupId>& only, int64_t batch) {
  std::erase_if(offsets, [&](const auto& one) { return !job.covers(one.first); });
  job.mirror.passes().resolve_all_transactions(*job.access, only);
  job.access->run_on_all([&](StepContext&, Group& group) {
    if (!group.offsets.empty() && only.value_or(group.id) == group.id) offsets[group.id];
  });
  std::vector<GroupId> ids;
  ids.reserve(offsets.size());
  for (const auto& [id, changes] : offsets) ids.push_back(id);
  const auto known = prepare_edits(job, ids);
  for (size_t count = 0; auto& [id, changes] : offsets) {
    job.activity->set(fmt::format("restoring group {} of {}", ++count, offsets.size()));
    OffsetEdits(job, id, {.execute = true, .live = true, .batch = batch}, known)
        .import(std::move(changes), OffsetEdits::Mode::exactly);
  }
  return offsets.size();
}

void take_back_import(const Job& job, int64_t batch) {
  job.imports.cancel(batch);
  bool whole = true;
  job.access->run_on_all_durably(
      [&](StepContext& step, Group& group) { whole &= groups::take_back_import(step, group, batch); });
  if (!whole) throw Refusal(Refusal::not_now, "one of its groups is being released");
}

void import_all_or_nothing(const Job& job, const ImportSteps& steps) { job.imports.run(*job.access, steps); }

}  // namespace dogear::coordinator
