// The cluster's topics, which grow, vanish and come back under new ids.
#pragma once

#include <array>
#include <set>

#include "protocol/types.h"
#include "tests/simulation/run.h"

namespace dogear::simulation {

using Partition = std::pair<Uuid, int32_t>;
using Partitions = std::set<Partition>;

class Catalog {
 public:
  struct Topic {
    Uuid id;
    int32_t partitions = 0;
  };

  static constexpr std::array<const char*, 3> names{"t", "tt", "u"};
  static constexpr std::array<const char*, 3> regexes{"t.*", "t|u", "nothing"};

  static bool matches(const std::string& regex, const std::string& name) {
    return (regex == "t.*" && name != "u") || (regex == "t|u" && name != "tt");
  }

  explicit Catalog(Run& run) : run_(run) {
    for (const char* name : names) create(name);
  }

  const std::map<std::string, Topic>& topics() const { return topics_; }

  // Null once the topic is gone.
  const std::string* name_of(const Uuid& id) const {
    for (const auto& [name, topic] : topics_) {
      if (topic.id == id) return &name;
    }
    return nullptr;
  }

  void change() {
    const std::string name = run_.pick(names);
    if (topics_.contains(name) && run_.one_in(2)) {
      ++topics_[name].partitions;
      return run_.count("grown topics");
    }
    const bool existed = topics_.erase(name) > 0;
    if (existed && run_.one_in(2)) return run_.count("deleted topics");
    create(name);
    run_.count("recreated topics");
  }

 private:
  void create(const std::string& name) {
    ++created_;
    const Uuid id{{1, static_cast<char>(created_ >> 8), static_cast<char>(created_)}};
    topics_[name] = {id, 1 + run_.below(5)};
  }

  Run& run_;
  std::map<std::string, Topic> topics_;
  int created_ = 0;
};

}  // namespace dogear::simulation
