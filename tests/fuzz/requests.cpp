// The input is a client's frames. Each is decoded, and those that reach the coordinator are played on one group.
#include "tests/fuzz/player.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace dogear;
  groups::PartitionGroups recovered;  // whatever is stored must load
  fuzz::Player player(GroupId{"group"}, {.min_session_timeout = {}}, fuzz::Player::Ids::from_a_few,
                      [&](const storage::Change& change) {
                        storage::Change::read(change.bytes(), [&](const auto& record) { recovered.replay(record); });
                      });
  for (std::string_view input(data, size); !input.empty();) {
    std::string_view frame;
    try {
      frame = input.substr(0, protocol::frame_size(input, size));
    } catch (const protocol::Malformed&) {
      break;
    }
    input.remove_prefix(frame.size());
    if (!player.play(frame)) break;
  }
  return 0;
}
