#include "proxy/relay/upstream.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/core.h>

#include "protocol/messages/addresses.h"
#include "proxy/relay/rewrite.h"

namespace dogear::relay {

using namespace protocol;

Upstream::~Upstream() {
  if (counted_) --activity_->connections;
}

void Upstream::note_activity() {
  if (!std::exchange(counted_, true)) ++activity_->connections;
  if (!activity_->heard.load(std::memory_order_relaxed)) activity_->heard.store(true, std::memory_order_relaxed);
}

Task<Endpoint> Upstream::connect(BrokerId broker, std::optional<TlsContext> tls) {
  std::string failure;
  const std::vector<Brokers::Target> targets = brokers_.targets(broker);
  for (const Brokers::Target& target : targets) {
    try {
      co_await channel_.socket().connect(target.endpoint, connect_time);
    } catch (const Disconnected& error) {
      if (target.activity != nullptr) target.activity->connect_failed = environment_.now();
      failure = fmt::format("cannot reach the broker at {}: {}", target.endpoint.text(), error.what());
      continue;
    }
    // If this handshake fails or hangs, the client's next connection to the bootstrap port tries another broker.
    absl::Cleanup move_on = [&] {
      if (targets.size() > 1) brokers_.prefer(targets[(&target - targets.data() + 1) % targets.size()].endpoint);
    };
    try {
      if (tls) co_await channel_.stream().connect_tls(*tls, target.endpoint.host);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(fmt::format("the broker at {}: {}", target.endpoint.text(), error.what()));
    }
    std::move(move_on).Cancel();
    broker_ = target.id;
    activity_ = target.activity;
    if (activity_ != nullptr) activity_->connect_failed = Instant{};
    if (broker == Brokers::unknown) brokers_.prefer(target.endpoint);
    if (broker != Brokers::unknown && broker != target.id) substitute_ = {broker, target.endpoint};
    co_return target.endpoint;
  }
  throw std::runtime_error(failure);
}

bool Upstream::is_to_wrong_broker() const {
  return substitute_ && brokers_.address_of(substitute_->id).value_or(substitute_->endpoint) != substitute_->endpoint;
}

Task<> Upstream::relay(const RequestHead& head, size_t size, bool has_response, RequestStats::Row& stats) {
  stats.requests.add();
  stats.request_bytes.add(size);
  if (has_response) awaited_.push_back({.head = head, .stats = &stats, .began = RequestStats::Clock::now()});
  return client_.pass_to(channel_, size);
}

Task<> Upstream::relay_token(size_t size) {
  awaited_.push_back({.is_token = true});
  return client_.pass_to(channel_, size);
}

Task<> Upstream::wait_for_responses(size_t most) {
  channel_.flush();
  while (awaited_.size() > most) co_await answered_.wait();
}

Task<std::string> Upstream::exchange(std::string_view frame, Deadline deadline) {
  const auto response = std::make_shared<std::optional<std::string>>();
  awaited_.push_back({read_request_head(frame), response,
                      deadline == Deadline::limited ? environment_.now() + probe_time : Instant::max()});
  channel_.output().append(frame);
  channel_.flush();
  while (!*response) co_await answered_.wait();
  co_return std::move(**response);
}

Task<> Upstream::read_responses() {
  while (true) {
    if (channel_.input().empty()) client_.flush();
    Task<> next = read_response();
    if (!next.done()) client_.flush();
    co_await next;
    if (const Awaited& done = awaited_.front(); done.stats != nullptr) done.stats->time(done.began);
    awaited_.pop_front();
    if (activity_ != nullptr) note_activity();
    answered_.notify();
  }
}

Task<> Upstream::read_response() {
  co_await channel_.fill(size_prefix);
  if (!awaited_.empty() && awaited_.front().is_token) {
    co_return co_await channel_.pass_to(client_, frame_size(channel_.input(), limits_.reply_bytes));
  }
  co_await channel_.fill(size_prefix + sizeof(int32_t));
  if (awaited_.empty() || read_correlation(channel_.input()) != awaited_.front().head.correlation) {
    throw Malformed("the broker sent a response that was not due");
  }
  const RequestHead& head = awaited_.front().head;
  const auto& own_response = awaited_.front().own_response;
  if (RequestStats::Row* stats = awaited_.front().stats)
    stats->response_bytes.add(frame_size(channel_.input(), std::numeric_limits<int32_t>::max()));
  if (!own_response) co_await client_.drain(limits_.unsent_bytes);
  if (head.key == ApiKey::delete_topics) topics_.note_change(environment_.now());
  if (!own_response && !holds_addresses(head) && head.key != ApiKey::api_versions) {
    co_return co_await channel_.pass_to(client_, frame_size(channel_.input(), std::numeric_limits<int32_t>::max()));
  }

  const size_t size = frame_size(channel_.input(), limits_.reply_bytes);
  co_await channel_.fill(size);
  const std::string_view frame = channel_.input().substr(0, size);
  if (own_response) {
    own_response->emplace(frame);
  } else if (head.key == ApiKey::api_versions) {
    rewrite_api_versions(frame, head, apis_, client_.output());
  } else {
    rewrite_addresses(frame, head, brokers_, client_.output());
    if (head.key == ApiKey::metadata)
      topics_.see_metadata(read_response<MetadataAddresses>(frame, head).rest, head.format(), environment_.now());
  }
  channel_.consume(size);
}

}  // namespace dogear::relay
