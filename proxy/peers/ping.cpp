#include "proxy/peers/ping.h"

namespace dogear::peers {
namespace {

struct Ping {
  std::string instance;  // the sender's address
  bool reads_topic = false;
  LogPartitions compared;  // see Coordinator::compared_partitions

  static void fields(auto& wire, auto& self) {
    wire(self.instance);
    wire(self.reads_topic);
    wire(self.compared);
  }
};

}  // namespace

void write_ping(Channel& channel, const Directory& directory) {
  const Ping ping{directory.own_address(), directory.log().reads_topic(),
                  directory.coordinator().compared_partitions()};
  write_message(channel, LinkMessage::ping, protocol::encode(ping, link_format));
  channel.flush();
}

void take_ping(std::string_view body, storage::replicated::Contact::Kind kind, const Directory& directory) {
  const auto ping = protocol::decode<Ping>(body, link_format);
  directory.log().note({kind, ping.instance, ping.reads_topic});
  // The ping may be out of date if it waited in the socket while this instance was frozen.
  const auto now = storage::replicated::BootClock::now(directory.coordinator().environment());
  if (!directory.log().away_since(now - link_time)) directory.coordinator().note_compared_elsewhere(ping.compared);
}

}  // namespace dogear::peers
