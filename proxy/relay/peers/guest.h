#pragma once

#include <deque>
#include <stop_token>

#include "proxy/relay/connection.h"
#include "proxy/relay/local/local.h"
#include "proxy/relay/peers/link.h"

namespace dogear::relay {

// The owner's end of a link. It answers the requests of one client of another instance with the same handlers as its
// own clients', and sends their probes back through that instance to the client's broker. Or it answers one call.
class Guest final : public Connection, private BrokerLine {
 public:
  Guest(Worker& worker, Socket socket) : Connection(worker, std::move(socket)) {}

  ~Guest() override { caller_gone_.request_stop(); }

  void start() { reading_ = read_frames(); }
  void close_when_idle() override;
  void second_passed() override;

 private:
  struct Request {
    std::string frame;
    std::optional<shards::Errand::Partitions> scope;
  };

  BrokerId broker() const override { return broker_; }
  const ApiTable& apis() const override { return apis_; }
  Task<std::string> exchange(std::string_view frame, Patience patience) override;

  Task<> read_frames();
  void take(const LinkFrame& frame);
  void introduce(const Introduction& client);
  Task<> answer_call(std::string request);
  Task<> serve_requests();
  Task<> serve(std::string_view frame, const shards::Errand::Partitions* scope);

  BrokerId broker_ = -1;
  ApiTable apis_;
  std::string client_host_;
  std::string instance_;
  int seconds_unanswered_ = 0;
  std::optional<Local> local_;
  std::optional<shards::Errand::Partitions> next_scope_;
  std::deque<Request> requests_;  // the first is being served; the other end limits how many there are
  std::deque<std::shared_ptr<std::optional<std::string>>> probes_;
  Signal request_arrived_;
  Signal probe_answered_;
  bool called_ = false;
  std::stop_source caller_gone_;
  Task<> answering_;
  Task<> serving_;
  Task<> reading_;
};

}  // namespace dogear::relay
