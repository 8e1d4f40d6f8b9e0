#pragma once

#include <deque>

#include "proxy/peers/link.h"

namespace dogear::peers {

// A client's end of a link to the instance that owns its group. Requests go through it many at a time, and the owner's
// probes come back through it, to be sent on the client's own connection to the broker.
class PeerClient {
 public:
  PeerClient(const Peers& peers, relay::Connection& client, coordinator::BrokerConnection& broker, std::string address);

  // Throws std::runtime_error.
  Task<> open(const Introduction& introduction);

  // The response goes to the client. `partition` is any that the request is about.
  Task<> pass(std::string_view frame, int32_t partition);

  // The response is given back.
  Task<std::string> ask(std::string_view frame, const std::vector<int32_t>& scope);

  void flush() { link_.flush(); }
  Task<> settle();
  bool idle() const { return awaited_.empty(); }
  bool broken() const { return broken_; }

  // Whether it waits for an instance that has been replaced, and may be frozen.
  bool waits_in_vain() const;

 private:
  struct Awaited {
    int32_t partition = 0;
    size_t bytes = 0;
    std::shared_ptr<std::optional<std::string>> own;  // where the response goes, if not to the client
    relay::RequestStats::Row* stats = nullptr;
    relay::RequestStats::Clock::time_point began;
  };

  Task<> read_frames();
  Task<> probe(std::string message);
  void break_off(const std::exception& error);

  relay::Connection& client_;
  coordinator::BrokerConnection& broker_;
  const Peers& peers_;
  const Limits& limits_;
  const std::string address_;
  const storage::replicated::BootInstant opened_ = storage::replicated::BootClock::now(client_.worker().environment());
  std::optional<Descriptors> descriptor_;
  Channel link_;
  std::deque<Awaited> awaited_;
  size_t awaited_bytes_ = 0;
  Signal answered_;
  bool broken_ = false;
  std::deque<Task<>> probes_;
  Task<> reading_;
};

}  // namespace dogear::peers
