#include "proxy/peers/peer_client.h"

namespace dogear::peers {

using namespace protocol;

PeerClient::PeerClient(const Peers& peers, relay::Connection& client, coordinator::BrokerConnection& broker,
                       std::string address)
    : client_(client),
      broker_(broker),
      peers_(peers),
      limits_(client.worker().shared().limits),
      address_(std::move(address)),
      link_(Socket(client.worker().loop()), [this] { break_off(Disconnected("the link to the owner was closed")); }) {}

Task<> PeerClient::open(const Introduction& introduction) {
  descriptor_ = Descriptors::take(1);
  if (!descriptor_) throw Disconnected("the limit on open files allows no further link");
  co_await open_link(client_.worker().loop(), link_, peers_, address_);
  write_message(link_, LinkMessage::introduction, encode(introduction, link_format));
  reading_ = read_frames();
}

Task<> PeerClient::pass(std::string_view frame, int32_t partition) {
  while (awaited_.size() >= limits_.requests_in_flight || awaited_bytes_ > limits_.unsent_bytes) {
    flush();
    co_await answered_.wait();
  }
  if (broken_) throw Disconnected("the link to the owner was closed");
  link_.output().append(frame);
  relay::RequestStats::Row* stats =
      idle() ? &client_.worker().stats().of(read_request_head(frame).key, relay::RequestStats::Way::passed_on)
             : nullptr;
  awaited_.push_back({partition, frame.size(), nullptr, stats,
                      stats != nullptr ? relay::RequestStats::Clock::now() : relay::RequestStats::Clock::time_point{}});
  awaited_bytes_ += frame.size();
}

Task<std::string> PeerClient::ask(std::string_view frame, const std::vector<int32_t>& scope) {
  if (broken_) throw Disconnected("the link to the owner was closed");
  const auto response = std::make_shared<std::optional<std::string>>();
  write_message(link_, LinkMessage::scope, encode(scope, link_format));
  link_.output().append(frame);
  awaited_.push_back({scope.front(), 0, response});
  flush();
  while (!*response) co_await answered_.wait();
  co_return std::move(**response);
}

Task<> PeerClient::settle() {
  flush();
  while (!idle()) co_await answered_.wait();
}

bool PeerClient::waits_in_vain() const {
  return !idle() && peers_.directory.owner_of(awaited_.front().partition).value_or(address_) != address_;
}

Task<> PeerClient::read_frames() {
  try {
    while (true) {
      co_await client_.channel().drain(limits_.unsent_bytes);
      Task<LinkFrame> next = read_frame(link_);
      if (!next.done()) {
        client_.channel().flush();
        answered_.notify();
      }
      const LinkFrame frame = co_await next;
      if (frame.kind == LinkMessage::probe && !idle()) {
        while (!probes_.empty() && probes_.front().done()) probes_.pop_front();
        probes_.push_back(probe(std::string(frame.body)));
      } else if (frame.kind == LinkMessage::kafka && !idle()) {
        const Awaited& awaited = awaited_.front();
        awaited.own ? void(awaited.own->emplace(frame.body)) : client_.channel().output().append(frame.body);
        if (awaited.stats != nullptr) awaited.stats->time(awaited.began);
        awaited_bytes_ -= awaited.bytes;
        awaited_.pop_front();
      } else {
        throw Malformed("another instance sent a message that was not due");
      }
      link_.consume(frame.size);
    }
  } catch (const std::exception& error) {
    break_off(error);
    if (idle()) answered_.notify();
  }
}

// The broker answers in order, so these end in order too.
Task<> PeerClient::probe(std::string message) {
  try {
    // The owner has given up on it by now, and a commit that it was relaying would land on top of newer ones.
    if (peers_.directory.log().frozen_since(opened_)) throw Disconnected("this instance was frozen");
    const coordinator::BrokerConnection::Deadline deadline{decode<int8_t>(message, {})};
    write_message(link_, LinkMessage::probe_response,
                  co_await broker_.exchange(std::string_view(message).substr(1), deadline));
    flush();
  } catch (const std::exception& error) {
    break_off(error);
  }
}

// What became of the requests in flight is not known, and only a closed connection says that to a client.
void PeerClient::break_off(const std::exception& error) {
  broken_ = true;
  if (!idle()) client_.fail(error);
}

}  // namespace dogear::peers
