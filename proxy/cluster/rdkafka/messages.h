// Records as librdkafka's messages, and the clients that read and write them. For cluster/ alone.
#pragma once

#include "proxy/cluster/rdkafka/calls.h"

namespace dogear::cluster {

// Both throw std::invalid_argument. `own` overrides the operator's properties.
Configuration configuration_with(Client& client, const Properties& own);
Owned<rd_kafka_t, rd_kafka_destroy> make_reader(Client& client, Isolation isolation);

TopicRecord record_in(const rd_kafka_message_t& message, size_t max_value);

// `opaque` comes back in its delivery report.
rd_kafka_resp_err_t produce(rd_kafka_t* producer, const std::string& topic, int32_t partition,
                            const TopicRecord& record, void* opaque);

}  // namespace dogear::cluster
