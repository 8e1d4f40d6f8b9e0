#pragma once

#include <memory>

#include <absl/cleanup/cleanup.h>
#include <absl/container/inlined_vector.h>

#include "proxy/relay/connection.h"
#include "proxy/relay/local/access.h"
#include "proxy/relay/local/topics.h"
#include "proxy/shards/errand.h"

namespace dogear::relay {

// Answers one connection's group and offset requests, one at a time. A handler is a function that takes this and its
// decoded request; dispatch.cpp lists them.
class Local {
 public:
  using Parked = shards::Held<decltype(groups::Reply::response)>;

  Local(Connection& client, BrokerLine& broker, const std::string& host);

  static bool takes(const protocol::RequestHead& head);

  // Ends when the reply is in the client's output. Throws protocol::Malformed and shards::Elsewhere. A listing
  // covers the partitions of `scope`, or else all.
  Task<> serve(std::string_view frame, const shards::Errand::Partitions* scope = nullptr);

  // Whether the request waits for other members of its group.
  bool parked() const { return parked_; }

  // For faults. Replies are then waited for, and not written.
  Connection& connection() const { return client_; }
  void drop_replies() { drops_replies_ = true; }

  // For handlers.

  Probes probes;
  Access access;
  Topics topics;
  Brokers& brokers;
  shards::Shards& shards;
  shards::Errand errand;  // of the request that is being served
  const bool mirror;
  const std::string& client_host;
  Loop& loop;
  std::optional<bool> has_consumer_protocol;  // whether the broker has it turned on, once that is known
  size_t reply_budget = 0;                    // for the stored bytes that a reply repeats

  protocol::Version version() const { return request_.head.version; }
  std::string_view client_id() const { return request_.client_id; }

  // Runs a step on the group's shard. The reply will wait until all that the step could see is durable. Of a group
  // that is the cluster's, it can see only that it is.
  template <class Step>
  auto run(const GroupId& group, Step&& step) {
    bool is_local = false;
    auto held = errand.run(group, [&](groups::Turn& turn, groups::Group& found) {
      turn.caller = {client_id(), client_host};
      const absl::Cleanup note_owner = [&] { is_local = found.local(); };
      return step(turn, found);
    });
    depend_on(is_local ? held.until : errand.relay_after(group));
    if constexpr (requires { held.value; }) return std::move(held.value);
  }

  // The same for a step that answers through the turn's replies.
  template <class Step>
  Task<decltype(Parked::value)> park(const GroupId& group, Step step) {
    errand.run(group, deliver_here(), step);
    return delivery();
  }

  void depend_on(storage::Sequence sequence) {
    if (reply_after_.empty() || reply_after_.back() != sequence) reply_after_.push_back(sequence);
  }

  // For the rare step that cannot go upstream before a record is durable. False if the log cannot be written.
  Task<bool> wait_for_log(storage::Sequence sequence);
  storage::Sequence depends_on() const { return reply_after_.back(); }  // after a `run`

  // For a refusal, which reveals nothing, when what was read may never be durable. In a request about several groups
  // the earlier ones' reads still count, so `mark` is what `reads` gave before this group's.
  size_t reads() const { return reply_after_.size(); }
  void forget_reads_since(size_t mark) { reply_after_.resize(mark); }

  template <class Response>
  void reply(const Response& response) {
    for (const storage::Sequence sequence : reply_after_) client_.hold_until(sequence);
    if (!drops_replies_) protocol::write_response(client_.channel().output(), request_.head, response);
  }

  // These reply with the broker's answer to the request as it came.
  Task<> forward() { co_await exchange(); }

  template <class Response>
  Task<Response> forward_and_read() {
    co_return protocol::read_response<Response>(co_await exchange(), request_.head);
  }

 private:
  // Outlived by the shards' callbacks, which therefore hold it weakly.
  struct Mailbox {
    std::optional<Parked> letter;
    Signal arrived;
  };

  template <class Request>
  friend Task<> decode_and_serve(Local& local);

  Task<std::string> exchange();
  shards::Shards::Deliver deliver_here();
  Task<decltype(Parked::value)> delivery();

  Connection& client_;
  std::string_view frame_;
  protocol::RequestFrame request_;
  absl::InlinedVector<storage::Sequence, 4> reply_after_;
  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  bool parked_ = false;
  bool drops_replies_ = false;
};

// A request that repeats a name could otherwise ask for a reply of any size.
inline void spend(size_t& budget, size_t bytes) {
  if (bytes > budget) throw protocol::Malformed("the reply would be too large");
  budget -= bytes;
}

}  // namespace dogear::relay
