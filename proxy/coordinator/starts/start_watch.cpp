#include "proxy/coordinator/starts/start_watch.h"

#include "proxy/cluster/cluster.h"

namespace dogear::coordinator {

using namespace std::chrono_literals;
using groups::ChosenStart;

namespace {

constexpr auto asking_time = 5s;
constexpr auto second_question_time = 1s;  // some clients ask for both, which says nothing
constexpr auto would_skip_time = 10min;
constexpr size_t max_expected = 100'000;
constexpr size_t longest_watched_id = 1000;

}  // namespace

void StartWatch::start() {
  thread_->start(never, [this](const std::stop_token&) { return round(); });
}

void StartWatch::expect(const groups::Caller& consumer, const GroupId& group, const std::string& topic,
                        const std::vector<int32_t>& partitions) {
  if (consumer.client_id.size() + group.text.size() > longest_watched_id) return;
  const Instant now = environment_.now();
  const std::scoped_lock lock(mutex_);
  for (const int32_t index : partitions) {
    if (expected_.size() == max_expected) break;
    expected_.try_emplace({{std::string(consumer.client_id), std::string(consumer.host), {topic, index}}, group},
                          now + asking_time);
  }
  if (!expects_any_.exchange(true)) thread_->wake_by(now + second_question_time);
}

void StartWatch::keep_at_stake(const GroupId& group, const std::string& topic,
                               const std::vector<groups::Skipped>& records) {
  if (group.text.size() > longest_watched_id) return;
  const Instant until = environment_.now() + would_skip_time;
  const std::scoped_lock lock(mutex_);
  for (const groups::Skipped& one : records) {
    if (would_skip_.size() < max_expected) would_skip_.try_emplace({group, {topic, one.partition}}, one, until);
  }
}

void StartWatch::see(const groups::Caller& client, const protocol::ListOffsetsRequest& request) {
  if (client.client_id.size() > longest_watched_id) return;
  const Instant due = environment_.now() + second_question_time;
  const std::scoped_lock lock(mutex_);
  for (const auto& topic : request.topics) {
    for (const auto& one : topic.partitions) {
      const Asker asker(client.client_id, client.host, TopicPartition{topic.name, one.index});
      for (auto next = expected_.lower_bound({asker, {}}); next != expected_.end() && next->first.first == asker;
           ++next) {
        Expected& expected = next->second;
        expected.asked_for_start |= one.time == cluster::log_start;
        expected.asked_for_end |= one.time == cluster::log_end;
        expected.due = std::min(expected.due, due);
      }
    }
  }
}

Instant StartWatch::round() {
  using enum ChosenStart::Place;
  const Instant now = environment_.now();
  std::map<std::pair<GroupId, std::string>, std::vector<ChosenStart>> chosen;
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(expected_, [&](const auto& one) {
      const auto& [due, for_start, for_end] = one.second;
      if (due > now) return false;
      const Place place{one.first.second, std::get<TopicPartition>(one.first.first)};
      const auto& [topic, partition] = place.second;
      const ChosenStart::Place asked_for = for_start == for_end ? unknown : for_start ? earliest : latest;
      ChosenStart& start = chosen[{place.first, topic}].emplace_back(partition, asked_for);
      if (const auto records = would_skip_.extract(place)) start.would_skip = records.mapped().first;
      return true;
    });
    std::erase_if(would_skip_, [&](const auto& one) { return one.second.second <= now; });
    expects_any_ = !expected_.empty();
  }
  const ShardAccess access(shards_);
  for (const auto& one : chosen) {
    access.run_if_here(one.first.first, [&](groups::StepContext& step, groups::Group& group) {
      note_chosen_starts(step, group, one.first.second, one.second);
    });
  }
  return expects_any_ ? now + second_question_time / 2 : never;
}

}  // namespace dogear::coordinator
