// Requests that dogear only ever relays, as far as a fault needs to read them, and the responses that refuse them.
#pragma once

#include "protocol/apis.h"
#include "protocol/messages/topic_entry.h"

namespace dogear::protocol {

constexpr int64_t no_offset = -1;

struct ProduceRefusal {
  struct Partition {
    int32_t index = 0;
    Error error{};

    static void fields(auto& wire, auto& self) {
      wire(self.index);
      wire(self.error);
      wire(no_offset);
      wire(int64_t{-1}, since(2));                   // append time
      wire(no_offset, since(5));                     // start of the log
      wire(std::vector<int32_t>{}, since(8));        // errors of single records
      wire(std::optional<std::string>{}, since(8));  // message
    }
  };

  std::vector<TopicEntry<Partition, 13>> topics;

  static void fields(auto& wire, auto& self) {
    wire(self.topics);
    wire(Timeout{}, since(1));
  }
};

struct ProduceRequest {
  static constexpr ApiKey key = ApiKey::produce;
  using Response = ProduceRefusal;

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

struct FetchRefusal {
  struct Partition {
    int32_t index = 0;
    Error error{};

    static void fields(auto& wire, auto& self) {
      wire(self.index);
      wire(self.error);
      wire(no_offset);                                        // high watermark
      wire(no_offset, since(4));                              // last stable offset
      wire(no_offset, since(5));                              // start of the log
      wire(std::optional<std::vector<int32_t>>{}, since(4));  // aborted transactions
      wire(BrokerId{-1}, since(11));                          // preferred replica
      wire(Bytes{});                                          // records
    }
  };

  Error error{};
  int32_t session = 0;
  std::vector<TopicEntry<Partition, 13>> topics;

  static void fields(auto& wire, auto& self) {
    wire(Timeout{}, since(1));
    wire(self.error, since(7));
    wire(self.session, since(7));
    wire(self.topics);
  }
};

struct FetchRequest {
  static constexpr ApiKey key = ApiKey::fetch;
  using Response = FetchRefusal;

  struct Partition {
    int32_t index = 0;

    static void fields(auto& wire, auto& self) {
      int32_t epoch_or_size = 0;
      int64_t offset = 0;
      wire(self.index);
      wire(epoch_or_size, since(9));
      wire(offset);
      wire(epoch_or_size, since(12));
      wire(offset, since(5));
      wire(epoch_or_size);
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

struct ListOffsetsRefusal {
  struct Partition {
    int32_t index = 0;
    Error error{};

    static void fields(auto& wire, auto& self) {
      wire(self.index);
      wire(self.error);
      wire(std::vector<int64_t>{}, until(0));
      wire(int64_t{-1}, since(1));  // time
      wire(no_offset, since(1));
      wire(int32_t{-1}, since(4));  // leader epoch
    }
  };

  std::vector<TopicEntry<Partition, never_by_id>> topics;

  static void fields(auto& wire, auto& self) {
    wire(Timeout{}, since(2));
    wire(self.topics);
  }
};

struct ListOffsetsRequest {
  static constexpr ApiKey key = ApiKey::list_offsets;
  using Response = ListOffsetsRefusal;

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

// `producers` is the first version that names a producer, and `two_producers` the first that names another.
template <Version producers = never_by_id, Version two_producers = never_by_id>
struct TransactionRefusal {
  Error error{};

  static void fields(auto& wire, auto& self) {
    wire(Timeout{});
    wire(self.error);
    for (const Version first : {producers, two_producers}) {
      wire(int64_t{-1}, since(first));
      wire(int16_t{-1}, since(first));
    }
  }
};

template <ApiKey api, class Refusal>
struct UnreadRequest {
  static constexpr ApiKey key = api;
  using Response = Refusal;

  std::string_view rest;

  static void fields(auto& /*wire*/, auto& /*self*/) {}
};

using InitProducerIdRequest = UnreadRequest<ApiKey::init_producer_id, TransactionRefusal<0, 6>>;
using EndTxnRequest = UnreadRequest<ApiKey::end_txn, TransactionRefusal<5>>;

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
