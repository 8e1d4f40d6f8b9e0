#include "proxy/relay/ask_versions.h"

#include "protocol/frame.h"
#include "proxy/net/channel.h"

namespace dogear::relay {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

constexpr auto answer_timeout = 3s;

Task<coordinator::VersionTable> ask_and_stop(Loop& loop, Endpoint broker, std::optional<TlsContext> tls) {
  const StopOnExit stop{loop};
  co_return co_await ask_versions(loop, std::move(broker), std::move(tls));
}

Task<> give_up_later(Loop& loop) {
  co_await loop.sleep(answer_timeout);
  loop.stop();
}

}  // namespace

coordinator::VersionTable ask_versions(const Endpoint& broker, const std::optional<TlsContext>& tls) {
  Loop loop;
  Task<coordinator::VersionTable> answer = ask_and_stop(loop, broker, tls);
  const Task<> timeout = give_up_later(loop);
  loop.run();
  if (!answer.done()) throw Disconnected("no answer");
  return answer.await_resume();
}

Task<coordinator::VersionTable> ask_versions(Loop& loop, Endpoint broker, std::optional<TlsContext> tls) {
  constexpr size_t largest_reply = size_t{64} << 10;
  constexpr RequestHead head{ApiKey::api_versions};
  Channel channel(Socket(loop), [] {});

  co_await channel.socket().connect(broker, answer_timeout);
  if (tls) co_await channel.stream().connect_tls(*tls, broker.host);
  write_request(channel.output(), head, "dogear", ApiVersionsRequest{});
  channel.flush();
  co_await channel.fill(size_prefix);
  if (channel.input().starts_with("\x15\x03"))
    throw std::runtime_error("it expects TLS, which --upstream-tls turns on");
  co_await channel.fill(frame_size(channel.input(), largest_reply));
  co_return coordinator::VersionTable(read_response<ApiVersionsResponse>(channel.input(), head).apis);
}

}  // namespace dogear::relay
