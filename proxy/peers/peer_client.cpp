#include "proxy/peers/peer_client.h"

#include <algorithm>

namespace dogear::peers {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

bool is_safe_to_repeat(std::string_view frame) {
  const ApiKey key = read_request_head(frame).key;
  return key == ApiKey::heartbeat || key == ApiKey::offset_fetch || key == ApiKey::describe_groups ||
         key == ApiKey::consumer_group_describe || key == ApiKey::list_groups;
}

Disconnected link_closed() { return Disconnected{"the link to the owner was closed"}; }

}  // namespace

PeerClient::PeerClient(const Peers& peers, relay::Connection& client, coordinator::BrokerConnection& broker,
                       std::string address, GiveBack give_back)
    : client_(client),
      broker_(broker),
      peers_(peers),
      limits_(client.worker().shared().limits),
      address_(std::move(address)),
      give_back_(std::move(give_back)),
      link_(Socket(client.worker().loop()), [this] { end_link(Ending::unknown, link_closed()); }) {}

Task<> PeerClient::open(const Introduction& introduction, int32_t partition) {
  descriptor_ = Descriptors::take(1);
  if (!descriptor_) throw Disconnected("the limit on open files allows no further link");
  const Task<> watch = close_when_moved(partition);
  co_await open_link(client_.worker().loop(), link_, peers_, address_);
  // A commit that was delivered only after a network outage could overwrite newer ones.
  link_.socket().drop_late_data(link_delivery_time);
  write_message(link_, LinkMessage::introduction, encode(introduction, link_format));
  reading_ = read_frames();
}

Task<> PeerClient::close_when_moved(int32_t partition) {
  do co_await client_.worker().loop().sleep(50ms);
  while (peers_.directory.owner_of(partition) == address_);
  link_.socket().close();
}

void PeerClient::pass(std::string_view frame, int32_t partition) {
  if (broken_) return give_back_(std::string(frame));
  link_.output().append(frame);
  relay::RequestStats::Row* stats =
      idle() ? &client_.worker().stats().of(read_request_head(frame).key, relay::RequestStats::Handling::passed_on)
             : nullptr;
  awaited_.push_back({partition, std::string(frame), nullptr, stats,
                      stats != nullptr ? relay::RequestStats::Clock::now() : relay::RequestStats::Clock::time_point{}});
  awaited_bytes_ += frame.size();
}

Task<std::optional<std::string>> PeerClient::ask(std::string_view frame, const std::vector<int32_t>& scope) {
  if (broken_) co_return std::nullopt;
  const auto response = std::make_shared<std::optional<std::string>>();
  write_message(link_, LinkMessage::scope, encode(scope, link_format));
  link_.output().append(frame);
  awaited_.push_back({scope.front(), std::string(frame), response});
  awaited_bytes_ += frame.size();
  co_await settle();
  co_return std::move(*response);
}

Task<> PeerClient::settle() {
  flush();
  while (!idle()) co_await answered_.wait();
}

// An owner that has handed the partition over is given a moment for its last replies.
void PeerClient::check_owner() {
  if (idle()) return;
  const Instant now = client_.worker().environment().now();
  if (!replaced_since_ && peers_.directory.owner_of(awaited_.front().partition).value_or(address_) != address_)
    replaced_since_ = now;
  if (peers_.directory.log().fell_silent(address_) || now - replaced_since_.value_or(now) > 500ms)
    end_link(Ending::unknown, NotCoordinator());
}

Task<> PeerClient::read_frames() {
  try {
    while (!broken_) {
      co_await client_.channel().drain(limits_.unsent_bytes);
      Task<LinkFrame> next = read_frame(link_);
      if (!next.done()) {
        client_.channel().flush();
        answered_.notify();
      }
      const LinkFrame frame = co_await next;
      if (broken_) break;
      if (frame.kind == LinkMessage::probe && !idle()) {
        while (!probes_.empty() && probes_.front().done()) probes_.pop_front();
        probes_.push_back(probe(std::string(frame.body)));
      } else if (frame.kind == LinkMessage::kafka && !idle()) {
        take_response(frame.body);
      } else if (frame.kind == LinkMessage::not_owner || frame.kind == LinkMessage::hang_up) {
        end_link(frame.kind == LinkMessage::not_owner ? Ending::refused : Ending::final, link_closed());
      } else {
        throw Malformed("another instance sent a message that was not due");
      }
      link_.consume(frame.size);
    }
  } catch (const Disconnected& error) {
    end_link(Ending::unknown, error);
  } catch (const std::exception& error) {
    end_link(Ending::final, error);
  }
}

void PeerClient::take_response(std::string_view frame) {
  const Awaited& awaited = awaited_.front();
  if (awaited.own_response) {
    awaited.own_response->emplace(frame);
  } else {
    client_.channel().output().append(frame);
  }
  if (awaited.stats != nullptr) awaited.stats->time(awaited.began);
  awaited_bytes_ -= awaited.frame.size();
  awaited_.pop_front();
  replaced_since_.reset();
}

// The broker answers in order, so these end in order too.
Task<> PeerClient::probe(std::string message) {
  try {
    // The owner has given up on it by now, and a commit that it was relaying would overwrite newer ones.
    if (peers_.directory.log().away_since(opened_)) throw Disconnected("this instance was frozen or cut off");
    const coordinator::BrokerConnection::Deadline deadline{decode<int8_t>(message, {})};
    write_message(link_, LinkMessage::probe_response,
                  co_await broker_.exchange(std::string_view(message).substr(1), deadline));
    if (!broken_) flush();
  } catch (const std::exception& error) {
    end_link(Ending::final, error);
  }
}

void PeerClient::end_link(Ending ending, const std::exception& error) {
  if (std::exchange(broken_, true)) return;
  link_.socket().close();
  const bool can_repeat =
      ending == Ending::refused ||
      (ending == Ending::unknown && std::ranges::all_of(awaited_, is_safe_to_repeat, &Awaited::frame));
  if (!idle() && !can_repeat) return client_.fail(error);
  for (Awaited& one : std::exchange(awaited_, {})) {
    if (!one.own_response) give_back_(std::move(one.frame));
  }
  client_.channel().flush();
  answered_.notify();
}

}  // namespace dogear::peers
