#pragma once

#include <functional>
#include <memory>

#include "proxy/relay/local/access.h"
#include "proxy/relay/local/topics.h"
#include "proxy/relay/worker.h"

namespace dogear::relay {

// Answers one connection's group and offset requests, one at a time. A handler is a function that takes this and its
// decoded request; dispatch.cpp lists them.
class Local {
 public:
  using Parked = shards::Held<decltype(groups::Reply::response)>;

  // `hold_until` keeps back what is written to the client next.
  Local(Worker& worker, Upstream& broker, Channel& client, const std::string& host,
        std::function<void(storage::Sequence)> hold_until);

  static bool takes(const protocol::RequestHead& head);

  // Ends when the reply is in the client's output. Throws protocol::Malformed.
  Task<> serve(std::string_view frame);

  // Whether the request waits for other members of its group.
  bool parked() const { return parked_; }

  // For handlers.

  Probes probes;
  Access access;
  Topics topics;
  shards::Shards& shards;
  const bool mirror;
  const std::string& client_host;
  Loop& loop;
  std::optional<bool> has_consumer_protocol;  // whether the broker has it turned on, once that is known
  size_t reply_budget = 0;                    // for the stored bytes that a reply repeats

  protocol::Version version() const { return request_.head.version; }
  std::string_view client_id() const { return request_.client_id; }

  // Runs a step on the group's shard. The reply will wait until all that the step could see is durable.
  template <class Step>
  auto run(const GroupId& group, Step&& step) {
    auto held = shards.run(group, std::forward<Step>(step));
    depend_on(held.until);
    if constexpr (requires { held.value; }) return std::move(held.value);
  }

  // The same for a step that answers through the turn's replies.
  template <class Step>
  Task<decltype(Parked::value)> park(const GroupId& group, Step step) {
    shards.run(group, deliver_here(), step);
    return delivery();
  }

  void depend_on(storage::Sequence sequence) { reply_after_ = std::max(reply_after_, sequence); }

  // For the rare step that cannot go upstream before a record is durable. False if the log cannot be written.
  Task<bool> wait_for_log(storage::Sequence sequence);
  storage::Sequence depends_on() const { return reply_after_; }

  // For a reply that reveals nothing, when the log has failed and what was read may never be durable.
  void forget_what_was_read() { reply_after_ = 0; }

  template <class Response>
  void reply(const Response& response) {
    hold_until_(reply_after_);
    protocol::write_response(client_.output(), request_.head, response);
  }

  // Replies with the broker's answer to the request as it came, and gives that answer's frame.
  Task<std::string> forward();

  template <class Response>
  Response read(std::string_view frame) const {
    return protocol::read_response<Response>(frame, request_.head);
  }

 private:
  // Outlived by the shards' callbacks, which therefore hold it weakly.
  struct Mailbox {
    std::optional<Parked> letter;
    Signal arrived;
  };

  template <class Request>
  friend Task<> decode_and_serve(Local& local);

  shards::Shards::Deliver deliver_here();
  Task<decltype(Parked::value)> delivery();

  Channel& client_;
  std::function<void(storage::Sequence)> hold_until_;
  std::string_view frame_;
  protocol::RequestFrame request_;
  storage::Sequence reply_after_ = 0;
  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  bool parked_ = false;
};

// A request that repeats a name could otherwise ask for a reply of any size.
inline void spend(size_t& budget, size_t bytes) {
  if (bytes > budget) throw protocol::Malformed("the reply would be too large");
  budget -= bytes;
}

}  // namespace dogear::relay
