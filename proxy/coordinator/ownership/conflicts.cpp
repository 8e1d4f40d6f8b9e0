#include "proxy/coordinator/ownership/conflicts.h"

#include <fmt/core.h>

#include "proxy/coordinator/mirror/mirror.h"

namespace dogear::coordinator {

using namespace groups;

void compare_first(const Job& job, const GroupId& id) {
  const auto compared = job.mirror.reader().compare(*job.access, {id}, cluster::Patience::usual);
  if (!compared && compared.error().error != Error::group_authorization_failed) throw cannot_ask(id, compared.error());
}

std::vector<Difference> take_merged(const Job& job, const GroupId& id) {
  return job.access->run(id, [](StepContext&, Group& group) { return std::exchange(group.mirror.merged, {}); }).value;
}

std::string kept_in_words(const std::vector<Difference>& differences) {
  if (differences.empty()) return {};
  const auto theirs = static_cast<size_t>(std::ranges::count(differences, Side::cluster, &Difference::kept));
  const size_t ours = differences.size() - theirs;
  const auto partitions = [](size_t count) { return fmt::format("{} partition{}", count, count == 1 ? "" : "s"); };
  if (theirs == 0) return fmt::format(", keeping dogear's offset in {}", partitions(ours));
  return fmt::format(", keeping the cluster's offset in {}{}", partitions(theirs),
                     ours > 0 ? fmt::format(" and dogear's in {}", ours) : "");
}

}  // namespace dogear::coordinator
