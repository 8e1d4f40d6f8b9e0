#include "proxy/coordinator/lag/log_questions.h"

#include <algorithm>

#include <absl/strings/numbers.h>

namespace dogear::coordinator {

using namespace groups;
using namespace std::chrono_literals;

namespace {

// Each question costs a broker a search of its index.
constexpr size_t max_questions = 2000;
constexpr int max_steps = 40;

// Each fetch costs it a read of one batch, or of this many bytes.
constexpr size_t max_fetches = 100;
constexpr size_t max_idle_fetches = 20;
constexpr int32_t first_fetch_bytes = 4096;
constexpr int32_t further_fetch_bytes = 512 * 1024;  // where aborted records have been found
constexpr auto refused_fetch_pause = 1min;
constexpr int64_t few_markers = 10;
constexpr int64_t most_aborted_for_idle_group = 1000;

constexpr size_t max_topics_described = 500;
constexpr auto retention_age = 30s;
constexpr auto denied_retention_age = 10min;

TopicLog::Retention topic_retention_in(cluster::Properties properties) {
  const auto number = [&](const char* name) {
    int64_t value = -1;
    return absl::SimpleAtoi(properties[name], &value) ? value : -1;
  };
  if (!properties["cleanup.policy"].contains("delete")) return {};
  // Some give the largest number for "for ever".
  constexpr int64_t century_ms = int64_t{100} * 365 * 24 * 3600 * 1000;
  const int64_t time = number("retention.ms");
  return {time >= 0 && time < century_ms ? std::optional{std::chrono::milliseconds{time}} : std::nullopt,
          number("retention.bytes") >= 0};
}

}  // namespace

void LogQuestions::add(const GroupLag& group, const LagJudge::Times& times) {
  for (const GroupLag::Topic& topic : group.topics) {
    for (const PartitionLag& one : topic.partitions) {
      if (!one.first_unread) continue;
      TopicLog& topic_log = topics_[topic.name];
      if (topic_log.retention.due <= environment_.now() && retention_due_.size() < max_topics_described)
        retention_due_.insert(topic.name);
      PartitionLog& log = topic_log.partitions[one.partition];
      const Timestamp arrival = log.arrival_of(*one.first_unread).value_or(Timestamp{});
      // A fetch is worth its cost only if the partition looks stuck, or soon will.
      const bool may_be_markers =
          *one.end - *one.first_unread <= few_markers || (one.offset && one.first_unread > one.offset);
      const bool has_waited = std::max(arrival, one.unmoved_since) <= times.now - times.interval;
      if (one.status >= LagStatus::stall || (has_waited && (may_be_markers || !one.offset)))
        add_fetch(group, topic.name, one);

      // The arrival will do for a consumer that is close behind, and will have moved on by the next round.
      if (arrival > times.now - 2 * times.interval || undated_.size() == max_questions) continue;
      if (log.next_question(*one.first_unread, times.now))
        undated_[{topic.name, one.partition}].insert(*one.first_unread);
    }
  }
}

void LogQuestions::add_fetch(const GroupLag& group, const std::string& topic, const PartitionLag& one) {
  const int64_t unread = *one.end - *one.first_unread;
  const bool is_idle = group.members == 0;
  const std::optional<Timestamp> asked = topics_[topic].partitions[one.partition].readable_asked(*one.first_unread);
  if (!asked || asked > environment_.wall_clock() || one.first_unread < one.start ||
      (is_idle && unread > most_aborted_for_idle_group))
    return;
  Fetch& fetch = fetches_.try_emplace({{topic, one.partition}, *one.first_unread}, true, *asked, unread).first->second;
  fetch.for_idle_groups &= is_idle;
  fetch.groups.push_back(group.id);
}

std::set<GroupId> LogQuestions::look_past_markers() {
  std::vector<const decltype(fetches_)::value_type*> chosen;
  chosen.reserve(fetches_.size());
  for (const auto& one : fetches_) chosen.push_back(&one);
  std::ranges::sort(chosen, {}, [](const auto* one) {
    return std::tie(one->second.for_idle_groups, one->second.asked, one->second.unread, one->first);
  });
  const size_t running = std::ranges::count(chosen, false, [](const auto* one) { return one->second.for_idle_groups; });
  chosen.resize(std::min({chosen.size(), max_fetches, running + max_idle_fetches}));
  if (chosen.empty()) return {};

  std::vector<cluster::ReadableQuery> queries;
  queries.reserve(chosen.size());
  for (const auto* one : chosen)
    queries.push_back({one->first.first, one->first.second,
                       one->second.asked == Timestamp{} ? first_fetch_bytes : further_fetch_bytes});
  const auto answers = cluster_.find_readable(queries);

  std::set<GroupId> with_less_to_read;
  const std::scoped_lock lock(mutex_);
  for (size_t i = 0; i < queries.size(); ++i) {
    const cluster::Readable answer = answers[i].value_or(cluster::Readable{queries[i].from});
    const Timestamp asked = environment_.wall_clock() + (answers[i] ? 0s : refused_fetch_pause);
    log_of(queries[i].partition).take_readable(queries[i].from, answer.offset, answer.found, asked);
    if (answer.offset > queries[i].from)
      with_less_to_read.insert(chosen[i]->second.groups.begin(), chosen[i]->second.groups.end());
  }
  return with_less_to_read;
}

void LogQuestions::read_retention() {
  if (retention_due_.empty()) return;
  const auto found =
      cluster_.some_topic_properties(retention_due_, {"cleanup.policy", "retention.ms", "retention.bytes"});
  if (!found) return;
  const std::scoped_lock lock(mutex_);
  for (const std::string& name : retention_due_) {
    const auto properties = found->find(name);
    TopicLog::Retention& retention = topics_[name].retention;
    retention = properties != found->end() ? topic_retention_in(properties->second) : TopicLog::Retention{};
    retention.due = environment_.now() + (properties != found->end() ? retention_age : denied_retention_age);
  }
}

void LogQuestions::date_records(Instant deadline) {
  size_t asked = 0;
  for (int step = 0; step < max_steps && asked < max_questions * 4 && environment_.now() < deadline; ++step) {
    std::map<TopicPartition, int64_t> questions;
    std::unique_lock lock(mutex_);
    for (auto& [at, offsets] : undated_) {
      while (!offsets.empty() && !questions.contains(at)) {
        const auto question = log_of(at).next_question(*offsets.begin(), environment_.wall_clock());
        if (question) {
          questions[at] = *question;
        } else {
          offsets.erase(offsets.begin());
        }
      }
    }
    lock.unlock();
    asked += questions.size();
    const auto answers = cluster_.find_offsets(questions);
    if (!answers || answers->empty()) return;
    lock.lock();
    for (const auto& [at, question] : questions) {
      const auto answer = answers->find(at);
      if (answer != answers->end()) {
        log_of(at).take_answer(question, answer->second.offset, answer->second.time_ms);
      } else {
        undated_.erase(at);
      }
    }
  }
}

}  // namespace dogear::coordinator
