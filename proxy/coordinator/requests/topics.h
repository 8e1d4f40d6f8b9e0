#pragma once

#include <chrono>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "protocol/messages/topics.h"
#include "proxy/coordinator/known_topics.h"
#include "proxy/coordinator/requests/probes.h"
#include "proxy/coordinator/verdicts/verdict_share.h"

namespace dogear::coordinator {

// Of a list whose elements each have a name.
std::vector<std::string> names_of(const auto& topics) {
  std::vector<std::string> names;
  names.reserve(topics.size());
  for (const auto& topic : topics) names.push_back(topic.name);
  return names;
}

// Finds topics for one connection, with probes that also give the client's rights to them.
class Topics {
 public:
  // How old an answer may be.
  enum class Age {
    remembered,  // as old as a verdict, unless a topic is known to have been created anew since
    recent,      // new, unless the topic is asked about many times a second
    fresh,       // always asks the broker
  };

  struct Wanted {
    const std::string* name = nullptr;  // null asks by id
    Uuid id;
    int32_t highest_partition = -1;  // a cached topic without it may have grown
  };

  Topics(Probes& probes, const VerdictShare& share, TopicCatalog& catalog, KnownTopics& known)
      : probes_(probes), share_(share), catalog_(catalog), known_(known) {}

  // One answer for each of `wanted`, which are all by name or all by id. None was asked for before `since`.
  Task<std::vector<Topic>> find(const std::vector<Wanted>& wanted, Age age = Age::recent, Instant since = {});
  Task<std::vector<Topic>> find(const std::vector<std::string>& names, Age age = Age::recent, Instant since = {});

  // Those that the client may see. Null if the broker does not know yet.
  Task<std::optional<std::vector<Topic>>> list();

  // Renews the shared verdicts on these topics. All its requests are sent before it returns.
  Task<> refresh(std::vector<Topic> topics);

 private:
  const Topic* remembered(const std::string& name, Instant now, Instant since);
  bool find_earlier(const Wanted& wanted, Age age, Instant now, Instant since, Topic& topic);
  Task<> ask(const std::vector<Wanted>& wanted, std::vector<size_t> indexes, std::vector<Topic>& topics);
  Task<> ask_for_metadata(const std::vector<Wanted>& wanted, const std::vector<size_t>& indexes,
                          std::vector<Topic>& topics);
  bool is_wide(const Topic& topic) const;
  Task<std::optional<Topic>> confirm(Topic topic);
  Topic learn(Topic topic);

  Probes& probes_;
  const VerdictShare& share_;
  TopicCatalog& catalog_;
  KnownTopics& known_;
  absl::flat_hash_map<std::string, Topic> seen_;  // those that exist, and that the client may describe
};

}  // namespace dogear::coordinator
