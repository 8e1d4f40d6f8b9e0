// The link between two instances.
//
// It carries Kafka's own frames, requests one way and responses the other, and between them messages: a negative size,
// a kind and a body. It opens with the two sides proving to each other that they know the secret, without sending it.
#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "proxy/coordinator/connections.h"
#include "proxy/net/blocking_calls.h"
#include "proxy/net/channel.h"
#include "proxy/net/security.h"
#include "proxy/peers/directory.h"
#include "proxy/relay/other_instances.h"

namespace dogear::peers {

// What an instance needs to talk to the others.
struct Peers final : relay::OtherInstances {
  using AnswerCall = std::function<std::string(std::string_view, std::stop_token)>;

  Peers(const Directory& owners, const Security& certificates, std::string shared_secret, std::string name,
        AnswerCall answer)
      : directory(owners),
        security(certificates),
        secret(std::move(shared_secret)),
        deployment(std::move(name)),
        answer_call(std::move(answer)) {}

  std::unique_ptr<relay::Router> route_for(relay::Connection& client, coordinator::BrokerConnection& broker,
                                           const std::string& host, const relay::Login& login) const override;
  std::unique_ptr<relay::Connection> accept(relay::Worker& worker, Socket socket) const override;
  uint64_t absences() const override { return directory.log().absences(); }

  const Directory& directory;
  const Security& security;
  std::string secret;
  std::string deployment;  // the cluster and the topic, so that two deployments cannot be mixed up

  // These let the secret or TLS be changed one instance at a time. Either side of a link may fall back on them.
  std::string previous_secret;
  bool tls_optional = false;

  // Answers another instance's `call_peer`, on a thread of its own. It may block. The token says that the caller has
  // gone.
  AnswerCall answer_call;

  // The threads of `answer_call`. They outlive their links, and must be joined before what it uses is stopped.
  mutable BlockingCalls calls;
};

enum class LinkMessage : int8_t {
  kafka = 0,  // not a message, but one of Kafka's frames
  challenge = 1,
  proof = 2,
  introduction = 3,  // of the client whose requests follow
  scope = 4,         // the partitions that the next request is about
  probe = 5,         // for the client's broker: a Deadline, and a frame
  probe_response = 6,
  call = 7,  // from the HTTP API of another instance; see `call_peer`
  call_response = 8,
  ping = 9,        // and its answer
  not_owner = 10,  // nothing has been or will be done about the requests that have no response
  hang_up = 11,    // the client's connection is to be closed
};

constexpr protocol::Format link_format{.version = 0, .flexible = true};

// Tells a group's owner about the client whose requests the link will carry.
struct Introduction {
  std::string host;
  BrokerId broker = -1;
  coordinator::VersionTable::Offers apis;
  int64_t login_ms = -1;          // until the client's login expires; -1 for never
  std::string instance;           // the address of the instance that the client is connected to
  std::optional<Bytes> identity;  // the fields of coordinator::Identity follow
  std::optional<bool> anonymous;
  std::optional<std::string> user;
  std::optional<std::string> via;
  std::optional<bool> knows_end_messages;  // the first release lacks `not_owner` and `hang_up`

  static void fields(auto& wire, auto& self) {
    wire(self.host);
    wire(self.broker);
    wire(self.apis);
    wire(self.login_ms);
    wire(self.instance);
  }
  static void tagged_fields(auto& tag, auto& self) {
    tag(0, self.identity);
    tag(1, self.anonymous);
    tag(2, self.user);
    tag(3, self.via);
    tag(4, self.knows_end_messages);
  }
};

// A view into the channel's input, of which the caller consumes `size` bytes. A Kafka frame's body is all of it.
struct LinkFrame {
  LinkMessage kind{};
  std::string_view body;
  size_t size = 0;
};

void write_message(Channel& channel, LinkMessage kind, std::string_view body, std::string_view more = {});
Task<LinkFrame> read_frame(Channel& channel, size_t limit = std::numeric_limits<int32_t>::max());

// The two sides of opening a link. Each throws std::runtime_error unless the other side proves within `link_time` that
// it knows the secret. The error is a ConnectFailure if no connection could be made.
Task<> open_link(Loop& loop, Channel& channel, const Peers& peers, std::string address);
Task<> accept_link(Loop& loop, Channel& channel, const Peers& peers);

struct Unreachable : std::runtime_error {
  Unreachable(const std::string& message, bool sent) : std::runtime_error(message), was_sent(sent) {}

  bool was_sent;  // so it may have been carried out
};

// Blocks until the instance at `address` has answered, or `still_wanted` says no. Throws Unreachable.
std::string call_peer(const Peers& peers, const std::string& address, std::string_view request,
                      const std::function<bool()>& still_wanted);

}  // namespace dogear::peers
