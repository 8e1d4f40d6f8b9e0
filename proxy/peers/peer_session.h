#pragma once

#include <deque>
#include <stop_token>

#include "proxy/peers/link.h"

namespace dogear::peers {

// The accepting end of a link, which is used in one of three ways:
// - It serves one client of another instance, with the same handlers as this instance's own clients. Probes go back
//   over the link, and from there to the client's broker.
// - It answers one `call_peer`.
// - It answers pings.
class PeerSession final : public relay::Connection, private coordinator::BrokerConnection {
 public:
  PeerSession(relay::Worker& worker, Socket socket, const Peers& peers)
      : Connection(worker, std::move(socket)), peers_(peers) {}

  ~PeerSession() override { caller_gone_.request_stop(); }

  void start() override { reading_ = read_frames(); }
  void close_when_idle() override;
  void second_passed() override;

 private:
  struct Request {
    std::string frame;
    std::optional<LogPartitions> scope;
  };

  BrokerId broker() const override { return broker_; }
  const coordinator::VersionTable& apis() const override { return apis_; }
  Task<std::string> exchange(std::string_view frame, Deadline deadline) override;

  void close() override;
  void give_back();

  Task<> read_frames();
  void take(const LinkFrame& frame);
  void introduce(const Introduction& client);
  Task<> answer_call(std::string request);
  Task<> serve_requests();
  Task<> serve(std::string_view frame, const LogPartitions* scope);

  const Peers& peers_;
  BrokerId broker_ = -1;
  coordinator::VersionTable apis_;
  std::string client_host_;
  std::string instance_;
  int seconds_unanswered_ = 0;
  std::unique_ptr<coordinator::RequestHandler> handler_;
  std::optional<LogPartitions> next_scope_;
  std::deque<Request> requests_;  // the first is being served; the other end limits how many there are
  std::deque<std::shared_ptr<std::optional<std::string>>> probes_;
  Signal request_arrived_;
  Signal probe_answered_;
  bool knows_end_messages_ = false;
  bool ending_sent_ = false;
  std::optional<int> seconds_since_ping_;
  bool called_ = false;
  std::stop_source caller_gone_;
  Task<> answering_;
  Task<> serving_;
  Task<> reading_;
};

}  // namespace dogear::peers
