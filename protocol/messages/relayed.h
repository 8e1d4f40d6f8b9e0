// Requests that dogear relays and never serves, described as far as fault rules need to read them, and their responses,
// which a fault rule may make up or edit.
#pragma once

#include "protocol/apis.h"
#include "protocol/messages/offsets.h"
#include "protocol/messages/topic_entry.h"

namespace dogear::protocol {

constexpr int64_t no_offset = -1;

struct ProduceResponse {
  struct RecordError {
    int32_t index = 0;
    std::optional<std::string> message;

    static void fields(auto& wire, auto& self) {
      wire(self.index);
      wire(self.message);
    }
  };

  struct Partition {
    int32_t index = 0;
    Error error{};
    int64_t first_offset = no_offset;
    int64_t append_time_ms = -1;
    int64_t start = no_offset;
    std::vector<RecordError> record_errors;
    std::optional<std::string> message;

    static void fields(auto& wire, auto& self) {
      wire(self.index);
      wire(self.error);
      wire(self.first_offset);
      wire(self.append_time_ms, since(2));
      wire(self.start, since(5));
      wire(self.record_errors, since(8));
      wire(self.message, since(8));
    }
  };

  std::vector<TopicEntry<Partition, 13>> topics;
  Timeout throttle{};

  static void fields(auto& wire, auto& self) {
    wire(self.topics);
    wire(self.throttle, since(1));
  }
};

struct ProduceRequest {
  static constexpr ApiKey key = ApiKey::produce;
  using Response = ProduceResponse;

  struct Partition {
    int32_t index = 0;
    std::optional<BytesView> records;

    static void fields(auto& wire, auto& self) {
      wire(self.index);
      wire(self.records);
    }
  };

  std::optional<std::string> transactional_id;
  int16_t acks = 0;
  Timeout timeout{};
  std::vector<TopicEntry<Partition, 13>> topics;

  static void fields(auto& wire, auto& self) {
    wire(self.transactional_id, since(3));
    wire(self.acks);
    wire(self.timeout);
    wire(self.topics);
  }
};

struct FetchResponse {
  struct AbortedTransaction {
    int64_t producer = -1;
    int64_t first_offset = 0;

    static void fields(auto& wire, auto& self) {
      wire(self.producer);
      wire(self.first_offset);
    }
  };

  struct Partition {
    int32_t index = 0;
    Error error{};
    int64_t end = no_offset;
    int64_t stable_end = no_offset;
    int64_t start = no_offset;
    std::optional<std::vector<AbortedTransaction>> aborted;
    BrokerId preferred_replica = -1;
    std::optional<Bytes> batches = Bytes{};  // the last may be cut short
    UnknownTags tags;

    static void fields(auto& wire, auto& self) {
      wire(self.index);
      wire(self.error);
      wire(self.end);
      wire(self.stable_end, since(4));
      wire(self.start, since(5));
      wire(self.aborted, since(4));
      wire(self.preferred_replica, since(11));
      wire(self.batches);
    }
  };

  Error error{};
  int32_t session = 0;
  std::vector<TopicEntry<Partition, 13>> topics;
  Timeout throttle{};

  static void fields(auto& wire, auto& self) {
    wire(self.throttle, since(1));
    wire(self.error, since(7));
    wire(self.session, since(7));
    wire(self.topics);
  }
};

struct FetchRequest {
  static constexpr ApiKey key = ApiKey::fetch;
  using Response = FetchResponse;

  struct Partition {
    int32_t index = 0;

    static void fields(auto& wire, auto& self) {
      int32_t skipped32 = 0;
      int64_t skipped64 = 0;
      wire(self.index);
      wire(skipped32, since(9));   // leader epoch
      wire(skipped64);             // offset
      wire(skipped32, since(12));  // last fetched epoch
      wire(skipped64, since(5));   // a follower's log start
      wire(skipped32);             // most bytes
    }
  };

  int32_t session = 0;
  std::vector<TopicEntry<Partition, 13>> topics;
  std::string_view rest;

  static void fields(auto& wire, auto& self) {
    int32_t number = 0;
    int8_t isolation = 0;
    wire(number, until(14));  // replica
    wire(number);             // longest wait
    wire(number);             // fewest bytes
    wire(number, since(3));   // most bytes
    wire(isolation, since(4));
    wire(self.session, since(7));
    wire(number, since(7));  // the session's epoch
    wire(self.topics);
  }
};

struct ListOffsetsResponse {
  struct Partition {
    int32_t index = 0;
    Error error{};
    std::vector<int64_t> old_offsets;
    int64_t time_ms = -1;
    int64_t offset = no_offset;
    int32_t leader_epoch = -1;

    static void fields(auto& wire, auto& self) {
      wire(self.index);
      wire(self.error);
      wire(self.old_offsets, until(0));
      wire(self.time_ms, since(1));
      wire(self.offset, since(1));
      wire(self.leader_epoch, since(4));
    }
  };

  Timeout throttle{};
  std::vector<TopicEntry<Partition, never_by_id>> topics;

  static void fields(auto& wire, auto& self) {
    wire(self.throttle, since(2));
    wire(self.topics);
  }
};

struct ListOffsetsRequest {
  static constexpr ApiKey key = ApiKey::list_offsets;
  using Response = ListOffsetsResponse;

  struct Partition {
    int32_t index = 0;
    int32_t leader_epoch = -1;
    int64_t time = 0;
    int32_t max_offsets = 1;

    static void fields(auto& wire, auto& self) {
      wire(self.index);
      wire(self.leader_epoch, since(4));
      wire(self.time);
      wire(self.max_offsets, until(0));
    }
  };

  BrokerId replica = -1;
  int8_t isolation = 0;
  std::vector<TopicEntry<Partition, never_by_id>> topics;
  std::string_view rest;

  static void fields(auto& wire, auto& self) {
    wire(self.replica);
    wire(self.isolation, since(2));
    wire(self.topics);
  }
};

// An error response of a transaction API. Some versions end in one or two pairs of a producer id and epoch. The
// parameters are the versions that added each pair.
template <Version first_pair = std::numeric_limits<Version>::max(),
          Version second_pair = std::numeric_limits<Version>::max()>
struct TransactionRefusal {
  Error error{};

  static void fields(auto& wire, auto& self) {
    wire(Timeout{});
    wire(self.error);
    for (const Version added : {first_pair, second_pair}) {
      wire(int64_t{-1}, since(added));
      wire(int16_t{-1}, since(added));
    }
  }
};

// A request that can be refused without reading any of its fields.
template <ApiKey api, class Refusal>
struct UnreadRequest {
  static constexpr ApiKey key = api;
  using Response = Refusal;

  std::string_view rest;

  static void fields(auto& /*wire*/, auto& /*self*/) {}
};

using InitProducerIdRequest = UnreadRequest<ApiKey::init_producer_id, TransactionRefusal<0, 6>>;
using EndTxnRequest = UnreadRequest<ApiKey::end_txn, TransactionRefusal<5>>;

struct AddPartitionsToTxnResponse {
  Error error{};
  std::vector<TopicEntry<PartitionOutcome, never_by_id>> topics;

  static void fields(auto& wire, auto& self) {
    wire(Timeout{});
    wire(self.error, since(4));
    wire(self.topics);  // from v4 on this array holds transactions, and a refusal leaves it empty
  }
};

// Only brokers send the later versions, which are not read.
struct AddPartitionsToTxnRequest {
  static constexpr ApiKey key = ApiKey::add_partitions_to_txn;
  static constexpr Versions from_clients = until(3);
  using Response = AddPartitionsToTxnResponse;

  std::string transactional_id;
  int64_t producer = -1;
  int16_t producer_epoch = -1;
  std::vector<TopicEntry<int32_t, never_by_id>> topics;
  std::string_view rest;

  static void fields(auto& wire, auto& self) {
    wire(self.transactional_id, from_clients);
    wire(self.producer, from_clients);
    wire(self.producer_epoch, from_clients);
    wire(self.topics, from_clients);
  }
};

struct AddOffsetsToTxnRequest {
  static constexpr ApiKey key = ApiKey::add_offsets_to_txn;
  using Response = TransactionRefusal<>;

  std::string transactional_id;
  int64_t producer = -1;
  int16_t producer_epoch = -1;
  GroupId group;

  static void fields(auto& wire, auto& self) {
    wire(self.transactional_id);
    wire(self.producer);
    wire(self.producer_epoch);
    wire(self.group);
  }
};

}  // namespace dogear::protocol
