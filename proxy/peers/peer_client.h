#pragma once

#include <deque>

#include "proxy/peers/link.h"

namespace dogear::peers {

// A client's end of a link to the instance that owns its group. Requests go through it many at a time, and the owner's
// probes come back through it, to be sent on the client's own connection to the broker.
//
// If the link ends, the requests in flight are given back when it is safe to send them again. Otherwise the client's
// connection is closed, which is the only way to tell it that their outcome is unknown.
class PeerClient {
 public:
  using GiveBack = std::function<void(std::string frame)>;

  PeerClient(const Peers& peers, relay::Connection& client, coordinator::BrokerConnection& broker, std::string address,
             GiveBack give_back);

  // Throws std::runtime_error if that fails, or if the instance loses the partition meanwhile.
  Task<> open(const Introduction& introduction, int32_t partition);

  // The response goes to the client. `partition` is any that the request is about.
  void pass(std::string_view frame, int32_t partition);

  // For an idle link. Gives the response, or null if the request should be sent elsewhere.
  Task<std::optional<std::string>> ask(std::string_view frame, const std::vector<int32_t>& scope);

  void flush() { link_.flush(); }
  Task<> settle();
  bool idle() const { return awaited_.empty(); }
  bool full() const { return awaited_.size() >= limits_.requests_in_flight || awaited_bytes_ > limits_.unsent_bytes; }
  bool broken() const { return broken_; }

  // Ends the link if it waits for an instance that may be frozen or cut off.
  void check_owner();

 private:
  struct Awaited {
    int32_t partition = 0;
    std::string frame;
    std::shared_ptr<std::optional<std::string>> own_response;  // where the response goes, if not to the client
    relay::RequestStats::Row* stats = nullptr;
    relay::RequestStats::Clock::time_point began;
  };

  enum class Ending {
    refused,  // the owner has done nothing about the requests in flight
    unknown,  // they may have been carried out, so they are sent again only if that is harmless
    final,    // they are not sent again
  };

  Task<> close_when_moved(int32_t partition);
  Task<> read_frames();
  void take_response(std::string_view frame);
  Task<> probe(std::string message);
  void end_link(Ending ending, const std::exception& error);

  relay::Connection& client_;
  coordinator::BrokerConnection& broker_;
  const Peers& peers_;
  const Limits& limits_;
  const std::string address_;
  const GiveBack give_back_;
  const storage::replicated::BootInstant opened_ = storage::replicated::BootClock::now(client_.worker().environment());
  std::optional<Descriptors> descriptor_;
  Channel link_;
  std::deque<Awaited> awaited_;
  size_t awaited_bytes_ = 0;
  std::optional<Instant> replaced_since_;  // when the awaited partition was seen to have a new owner
  Signal answered_;
  bool broken_ = false;
  std::deque<Task<>> probes_;
  Task<> reading_;
};

}  // namespace dogear::peers
