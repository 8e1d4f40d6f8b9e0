// The responses that hold brokers' addresses, described as far as the addresses go.
#pragma once

#include "protocol/apis.h"

namespace dogear::protocol {

struct BrokerAddress {
  BrokerId id = -1;
  std::string host;
  int32_t port = -1;
  std::optional<std::string> rack;
  UnknownTags tags;

  static void fields(auto& wire, auto& self) {
    wire(self.id);
    wire(self.host);
    wire(self.port);
    wire(self.rack);
  }
};

struct MetadataBroker : BrokerAddress {
  static void fields(auto& wire, auto& self) {
    wire(self.id);
    wire(self.host);
    wire(self.port);
    wire(self.rack, since(1));
  }
};

struct MetadataAddresses {
  Timeout throttle{};
  std::vector<MetadataBroker> brokers;
  std::string_view rest;

  static void fields(auto& wire, auto& self) {
    wire(self.throttle, since(3));
    wire(self.brokers);
  }
};

struct ProduceAddresses {
  struct RecordError {
    int32_t index = 0;
    std::optional<std::string_view> message;
    UnknownTags tags;

    static void fields(auto& wire, auto& self) {
      wire(self.index);
      wire(self.message);
    }
  };

  struct Partition {
    int32_t index = 0;
    Error error{};
    int64_t base_offset = 0;
    Timestamp append_time;
    int64_t log_start_offset = 0;
    std::vector<RecordError> record_errors;
    std::optional<std::string_view> message;
    UnknownTags tags;

    static void fields(auto& wire, auto& self) {
      wire(self.index);
      wire(self.error);
      wire(self.base_offset);
      wire(self.append_time);
      wire(self.log_start_offset);
      wire(self.record_errors);
      wire(self.message);
    }
  };

  struct Topic {
    std::string_view name;
    Uuid id;
    std::vector<Partition> partitions;
    UnknownTags tags;

    static void fields(auto& wire, auto& self) {
      wire(self.name, until(12));
      wire(self.id, since(13));
      wire(self.partitions);
    }
  };

  // Earlier versions hold no address, and are not described.
  static constexpr Versions versions = since(10);

  std::vector<Topic> topics;
  Timeout throttle{};
  std::optional<std::vector<BrokerAddress>> brokers;
  UnknownTags tags;

  static void fields(auto& wire, auto& self) {
    wire(self.topics);
    wire(self.throttle);
  }
  static void tagged_fields(auto& tag, auto& self) { tag(0, self.brokers); }
};

// ShareFetch and ShareAcknowledge differ only in what a fetch adds.
template <ApiKey key>
struct ShareAddresses {
  static constexpr Versions if_fetch = key == ApiKey::share_fetch ? Versions{} : no_versions;

  struct Leader {
    BrokerId id = -1;
    int32_t epoch = -1;
    UnknownTags tags;

    static void fields(auto& wire, auto& self) {
      wire(self.id);
      wire(self.epoch);
    }
  };

  struct Acquired {
    int64_t first_offset = 0;
    int64_t last_offset = 0;
    int16_t deliveries = 0;
    UnknownTags tags;

    static void fields(auto& wire, auto& self) {
      wire(self.first_offset);
      wire(self.last_offset);
      wire(self.deliveries);
    }
  };

  struct Partition {
    int32_t index = 0;
    Error error{};
    std::optional<std::string_view> message;
    Error acknowledge_error{};
    std::optional<std::string_view> acknowledge_message;
    Leader leader;
    std::optional<BytesView> records;
    std::vector<Acquired> acquired;
    UnknownTags tags;

    static void fields(auto& wire, auto& self) {
      wire(self.index);
      wire(self.error);
      wire(self.message);
      wire(self.acknowledge_error, if_fetch);
      wire(self.acknowledge_message, if_fetch);
      wire(self.leader);
      wire(self.records, if_fetch);
      wire(self.acquired, if_fetch);
    }
  };

  struct Topic {
    Uuid id;
    std::vector<Partition> partitions;
    UnknownTags tags;

    static void fields(auto& wire, auto& self) {
      wire(self.id);
      wire(self.partitions);
    }
  };

  Timeout throttle{};
  Error error{};
  std::optional<std::string_view> message;
  Timeout lock_timeout{};
  std::vector<Topic> topics;
  std::vector<BrokerAddress> brokers;
  UnknownTags tags;

  static void fields(auto& wire, auto& self) {
    wire(self.throttle);
    wire(self.error);
    wire(self.message);
    wire(self.lock_timeout, since(key == ApiKey::share_fetch ? 1 : 2));
    wire(self.topics);
    wire(self.brokers);
  }
};

}  // namespace dogear::protocol
