#include "proxy/relay/api_table.h"

#include <algorithm>

#include <fmt/core.h>

#include "protocol/frame.h"
#include "proxy/relay/net/channel.h"

namespace dogear::relay {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

// The requests that dogear makes itself, on clients' connections. Kafka 3.1 was the first to have them all.
constexpr auto needed = std::to_array<std::pair<ApiKey, Version>>({
    {ApiKey::metadata, 12},
    {ApiKey::offset_fetch, 8},
    {ApiKey::find_coordinator, 4},
    {ApiKey::heartbeat, 3},
    {ApiKey::leave_group, 4},
    {ApiKey::describe_groups, 5},
    {ApiKey::offset_delete, 0},
    {ApiKey::describe_cluster, 0},
});

constexpr auto patience = 3s;

Task<ApiTable> ask_and_stop(Loop& loop, Endpoint broker, std::optional<TlsContext> tls) {
  const StopOnExit stop{loop};
  co_return co_await ApiTable::ask(loop, std::move(broker), std::move(tls));
}

Task<> give_up_later(Loop& loop) {
  co_await loop.sleep(patience);
  loop.stop();
}

}  // namespace

ApiTable::ApiTable(const Offers& broker) : ApiTable() {
  for (const auto& [key, theirs] : broker) {
    if (const Api* ours = find_api(ApiKey{key})) {
      versions_.at(key) = {theirs.oldest, std::min(theirs.newest, ours->versions.newest)};
    }
  }
}

ApiTable ApiTable::ask(const Endpoint& broker, const std::optional<TlsContext>& tls) {
  Loop loop;
  Task<ApiTable> answer = ask_and_stop(loop, broker, tls);
  const Task<> timeout = give_up_later(loop);
  loop.run();
  if (!answer.done()) throw Disconnected("no answer");
  return answer.await_resume();
}

Task<ApiTable> ApiTable::ask(Loop& loop, Endpoint broker, std::optional<TlsContext> tls) {
  constexpr size_t largest_reply = size_t{64} << 10;
  constexpr RequestHead head{ApiKey::api_versions};
  Channel channel(Socket(loop), [] {});

  co_await channel.socket().connect(broker, patience);
  if (tls) co_await channel.stream().connect_tls(*tls, broker.host);
  write_request(channel.output(), head, "dogear", ApiVersionsRequest{});
  channel.flush();
  co_await channel.fill(size_prefix);
  if (channel.input().starts_with("\x15\x03"))
    throw std::runtime_error("it expects TLS, which --upstream-tls turns on");
  co_await channel.fill(frame_size(channel.input(), largest_reply));
  co_return ApiTable(read_response<ApiVersionsResponse>(channel.input(), head).apis);
}

ApiTable::Offers ApiTable::offers() const {
  Offers offers;
  for (size_t key = 0; key < versions_.size(); ++key) {
    if (!versions_[key].empty()) offers.push_back({static_cast<int16_t>(key), versions_[key]});
  }
  return offers;
}

std::vector<std::string> ApiTable::missing() const {
  std::vector<std::string> names;
  for (const auto& [key, version] : needed) {
    if (!of(key).has(version)) names.push_back(fmt::format("{} v{}", api(key).name, version));
  }
  return names;
}

}  // namespace dogear::relay
