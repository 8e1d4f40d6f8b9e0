// Writing to a topic and reading one for as long as a test runs. All throw std::runtime_error.
#pragma once

#include "proxy/cluster/rdkafka/client.h"

namespace dogear::cluster {

// Creates the topic if there is none, and gives its partitions' ends once each has a leader.
std::vector<int64_t> open_topic(Client& client, const std::string& topic, int32_t partitions_if_new);

class TopicWriter {
 public:
  struct Placed {
    int32_t partition = 0;
    TopicRecord record;
  };

  TopicWriter(Client& client, std::string topic);
  ~TopicWriter();

  // Blocks until each has been acknowledged, and has its offset.
  void write(std::vector<Placed>& records);

 private:
  struct State;
  const std::unique_ptr<State> state_;
};

// As a read_committed consumer.
class TopicReader {
 public:
  TopicReader(Client& client, const std::string& topic, std::vector<int64_t> starts);
  ~TopicReader();

  // What has arrived. It does not block.
  std::vector<TopicRecord> take();
  // Of each partition. Nothing before them is still to come.
  const std::vector<int64_t>& positions() const;

 private:
  struct State;
  const std::unique_ptr<State> state_;
};

}  // namespace dogear::cluster
