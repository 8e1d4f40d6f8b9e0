#include "proxy/cluster/rdkafka/coordinators.h"

#include <thread>

#include "protocol/messages/cluster.h"
#include "proxy/cluster/rdkafka/group_calls.h"

namespace dogear::cluster {
namespace {

constexpr size_t max_known_coordinators = 1'000'000;
constexpr std::chrono::milliseconds search_pause{100};

size_t key_of(const GroupId& group) { return absl::HashOf(group); }

}  // namespace

std::vector<Result<BrokerId>> Coordinators::find(std::span<const GroupId> groups, Patience patience) {
  std::vector<Result<BrokerId>> found(groups.size());
  std::vector<size_t> wanted;
  {
    const std::scoped_lock lock(mutex_);
    for (size_t i = 0; i < groups.size(); ++i) {
      const auto known = known_.find(key_of(groups[i]));
      if (known != known_.end()) {
        found[i] = known->second;
      } else {
        wanted.push_back(i);
      }
    }
  }
  const auto deadline =
      std::chrono::steady_clock::now() + (patience == Patience::brief ? brief_patience : call_timeout);
  while (!wanted.empty()) {
    ask(groups, wanted, patience, found);
    std::erase_if(wanted, [&](size_t i) { return found[i] || !lacks_coordinator(found[i].error().error); });
    if (wanted.empty() || client_.interrupted() || std::chrono::steady_clock::now() + search_pause > deadline) break;
    std::this_thread::sleep_for(search_pause);
  }
  for (const size_t i : wanted) found[i].error().error = Error::request_timed_out;
  return found;
}

void Coordinators::ask(std::span<const GroupId> groups, std::span<const size_t> wanted, Patience patience,
                       std::vector<Result<BrokerId>>& found) {
  using protocol::FindCoordinatorRequest;
  for (size_t at = 0; at < wanted.size(); at += groups_per_request) {
    const auto some = wanted.subspan(at, std::min(groups_per_request, wanted.size() - at));
    FindCoordinatorRequest request;
    for (const size_t i : some) request.groups.push_back(groups[i]);
    const auto response = ask_any_broker(client_, request, patience);
    if (!response) {
      for (const size_t i : wanted.subspan(at)) found[i] = std::unexpected(response.error());
      return;
    }
    absl::flat_hash_map<std::string, Result<BrokerId>> answers;
    for (const auto& one : response->coordinators)
      answers[one.key] = one.error == Error::none ? Result<BrokerId>(one.id) : std::unexpected(failure(one.error));

    const std::scoped_lock lock(mutex_);
    if (known_.size() > max_known_coordinators) known_.clear();
    for (const size_t i : some) {
      found[i] = answers.try_emplace(groups[i].text, std::unexpected(group_is_missing())).first->second;
      if (found[i]) known_[key_of(groups[i])] = *found[i];
    }
  }
}

void Coordinators::note_failure(const GroupId& group, Error error) {
  if (!lacks_coordinator(error)) return;
  const std::scoped_lock lock(mutex_);
  known_.erase(key_of(group));
}

void Coordinators::forget_all() {
  const std::scoped_lock lock(mutex_);
  known_.clear();
}

}  // namespace dogear::cluster
