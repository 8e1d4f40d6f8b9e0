// Owns librdkafka's objects, and makes its handles. For cluster/ alone.
#pragma once

#include <memory>
#include <set>
#include <string>

#include <librdkafka/rdkafka.h>

namespace dogear::cluster {

template <auto destroy>
struct Destroy {
  void operator()(auto* object) const { destroy(object); }
};

template <class T, auto destroy>
using Owned = std::unique_ptr<T, Destroy<destroy>>;

using PartitionList = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;

// A handle that loses all its connections forgets the brokers that it has learned of, and starts again from its
// bootstrap servers, which may have left the cluster long ago. This adds to those the `addresses` that are not yet in
// `added`.
void add_bootstrap_servers(rd_kafka_t* handle, const std::set<std::string>& addresses, std::set<std::string>& added);

// Sends librdkafka's log lines to dogear's debug log. What librdkafka refuses throws std::invalid_argument.
class Configuration {
 public:
  Configuration();

  rd_kafka_conf_t* get() const { return settings_.get(); }
  void set(const std::string& name, const std::string& value);

  // Uses the configuration up.
  Owned<rd_kafka_t, rd_kafka_destroy> create(rd_kafka_type_t type);

 private:
  Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> settings_;
};

}  // namespace dogear::cluster
