#pragma once

#include "proxy/net/channel.h"
#include "proxy/relay/worker.h"

namespace dogear::relay {

// A connection that a worker has accepted, from a client or from another instance, whose replies can wait for the log.
class Connection : public coordinator::ClientConnection {
 public:
  Connection(Worker& worker, Socket socket);

  Worker& worker() const { return worker_; }
  Channel& channel() { return channel_; }

  virtual void start() = 0;

  protocol::Buffer& output() override { return channel_.output(); }
  void hold_until(storage::Sequence sequence) override;
  void watch_broker(BrokerId broker) override { worker_.shared().brokers.watch(broker); }

  // The worker calls this once for each `release_when_durable`.
  void release_replies();

  // Begins no further request, and closes if none is under way.
  virtual void close_when_idle() = 0;

  // For a restart: `close_when_idle` then leaves a client's socket open, in `kept`.
  virtual void keep_open_in(std::vector<KeptConnection>& /*kept*/) {}

  // Closes the connection if one side has kept it waiting for too long.
  virtual void second_passed() = 0;

  // Another instance has fallen silent, or this one is cut off.
  virtual void instances_changed() {}

  // Null for a link from another instance.
  virtual std::optional<BrokerId> clients_broker() const { return std::nullopt; }

  // Called each second. Closes the connection if it has waited too long for the log, or the log has stopped. A held
  // reply is already encoded and cannot be turned into an error, so closing is the only way to tell the client.
  void give_up_on_log(bool stopped);

  // `number` identifies the connection within its worker. The descriptors stay reserved until it is destroyed.
  void admit(uint64_t number, Descriptors descriptors) {
    number_ = number;
    descriptors_ = std::move(descriptors);
  }
  uint64_t number() const { return number_; }

  // Logs why, and closes.
  void fail(const std::exception& error);

 protected:
  std::unique_ptr<coordinator::RequestHandler> make_handler(coordinator::BrokerConnection& broker,
                                                            const std::string& host, coordinator::Identity identity);
  // With faults enabled. False if the request is still to be relayed.
  Task<bool> serve_with_faults(coordinator::BrokerConnection& broker, coordinator::RequestHandler& handler,
                               std::string_view frame, const LogPartitions* scope);

  virtual void close();
  bool closed() const { return closed_; }

  // Whether a request waits for other members of its group.
  virtual bool parked() const { return false; }

  // Records the latency of the reply that has just been written, including its wait for the log. This is a sample: only
  // one reply is timed at once.
  bool timing() const { return timed_ != nullptr; }
  void time_reply(RequestStats::Row& row, RequestStats::Clock::time_point began);

  Worker& worker_;
  Channel channel_;
  std::string host_;  // as Java prints it

 private:
  uint64_t number_ = 0;
  std::optional<Descriptors> descriptors_;
  int seconds_held_ = 0;
  RequestStats::Row* timed_ = nullptr;
  RequestStats::Clock::time_point timed_began_;
  size_t holds_before_timed_ = 0;
  bool awaits_log_ = false;
  bool closed_ = false;
};

}  // namespace dogear::relay
