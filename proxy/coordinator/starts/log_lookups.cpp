#include "proxy/coordinator/starts/log_lookups.h"

namespace dogear::coordinator {

void LogLookups::start() {
  thread_->start(never, [this](const std::stop_token&) {
    round();
    return never;
  });
}

std::shared_ptr<const LogLookups::Lookup> LogLookups::begin(groups::TopicSize topic, std::vector<int32_t> partitions,
                                                            std::optional<int64_t> time_ms) {
  auto lookup = std::make_shared<Lookup>(std::move(topic), std::move(partitions), time_ms);
  {
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(lookup);
  }
  thread_->wake_by({});
  return lookup;
}

void LogLookups::round() {
  std::vector<std::shared_ptr<Lookup>> lookups;
  std::set<std::string> names;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& one : std::exchange(waiting_, {})) {
      if (auto wanted = one.lock()) names.insert(lookups.emplace_back(std::move(wanted))->topic.name);
    }
  }
  // That also finds the leaders of partitions that have just been added.
  auto topics = cluster_.describe_topics(names);
  std::map<TopicPartition, int64_t> times;
  const auto is_same_topic = [&](const Lookup& lookup) {
    return topics && (*topics)[lookup.topic.name] && (*topics)[lookup.topic.name]->id == lookup.topic.id;
  };
  for (const auto& lookup : lookups) {
    if (!is_same_topic(*lookup)) continue;
    for (const int32_t index : lookup->partitions) times[{lookup->topic.name, index}] = cluster::log_start;
  }
  const auto starts = cluster_.find_offsets(times);
  for (auto& [at, time] : times) time = cluster::log_end;
  const auto ends = cluster_.find_offsets(times, cluster::Isolation::committed);

  for (const auto& lookup : lookups) {
    for (const int32_t index : lookup->partitions) {
      const TopicPartition at{lookup->topic.name, index};
      if (is_same_topic(*lookup) && starts && ends && starts->contains(at) && ends->contains(at) &&
          ends->at(at).offset >= 0)
        lookup->found[index] = {starts->at(at).offset, ends->at(at).offset};
    }
    if (lookup->time_ms) find_time(*lookup);
    lookup->done = true;
  }
}

// The end was read first, so nothing that is written meanwhile comes before it.
void LogLookups::find_time(Lookup& lookup) {
  std::map<TopicPartition, int64_t> times;
  for (const auto& [index, places] : lookup.found) times[{lookup.topic.name, index}] = *lookup.time_ms;
  const auto answers = cluster_.find_offsets(times);
  for (const auto& [at, time] : times) {
    if (!answers || !answers->contains(at)) {
      lookup.found.erase(at.second);
      continue;
    }
    groups::LogPlaces& places = lookup.found.at(at.second);
    places.at_time = answers->at(at).offset >= 0 ? answers->at(at).offset : places.end;
  }
}

}  // namespace dogear::coordinator
