#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <thread>

#include "proxy/cluster/rdkafka/client.h"
#include "storage/replicated/journal_topic.h"

namespace dogear::cluster {

// Makes the journal topic's slow calls on a thread and a client of its own: deletes records and watches the settings.
class JournalJanitor {
 public:
  struct Topic {
    std::string name;
    std::string id;
    int32_t log_partitions = 0;
  };
  struct Trimmed {
    int32_t partition = 0;
    bool succeeded = false;
  };

  JournalJanitor(const Properties& properties, Addresses addresses, Topic topic);
  ~JournalJanitor();

  void trim(int32_t partition, int64_t before);
  void reconnect() { reconnect_ = true; }
  Addresses addresses() { return client_.addresses(); }
  std::vector<Trimmed> take_trimmed();
  storage::JournalTopic::Trouble trouble() const;

 private:
  using Trims = std::map<int32_t, int64_t>;

  void run();
  void reload_client();
  void delete_records(Trims trims);
  bool check_settings();

  Topic topic_;
  Client client_;
  std::atomic<bool> reconnect_ = false;

  mutable std::mutex mutex_;
  std::condition_variable woken_;
  bool stopping_ = false;
  Trims wanted_;
  std::vector<Trimmed> trimmed_;
  storage::JournalTopic::Trouble settings_trouble_;
  std::string trim_trouble_;

  std::thread thread_;
};

}  // namespace dogear::cluster
