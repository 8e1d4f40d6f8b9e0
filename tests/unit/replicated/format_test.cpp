#include "storage/replicated/format.h"

#include <doctest/doctest.h>

#include "protocol/wire.h"
#include "storage/replicated/image.h"
#include "tests/unit/hex.h"
#include "tests/unit/replicated/records.h"

namespace dogear::testing {

using namespace storage;
using namespace storage::replicated;

namespace {

void check_pinned(const TopicRecord& record, std::string_view hex) {
  const std::string bytes = from_hex(hex);
  CHECK(to_hex(encode(record)) == to_hex(bytes));
  CHECK(to_hex(encode(decode(bytes))) == to_hex(bytes));
}

}  // namespace

TEST_CASE("the bytes of format version 1 do not change") {
  const Change change = change_of({{"key", "v"}});
  check_pinned(Barrier{}, "01 01");
  check_pinned(Write{.epoch = 300, .counter = 2, .lease = Millis{3500}, .bytes = change.bytes()},
               "01 02 ac02 02 ac1b 00  04 03 6b6579 01 76");
  check_pinned(
      Write{.begins_snapshot = true, .epoch = 0, .counter = 9, .lease = Millis{1}, .parts_left = 2, .bytes = "a"},
      "01 03 00 09 01 02 61");
  check_pinned(
      Write{.begins_snapshot = true, .is_piece = true, .epoch = 1, .counter = 2, .lease = Millis{3}, .parts_left = 4},
      "01 05 01 02 03 04");
  check_pinned(Write{.is_piece = true, .epoch = 1, .counter = 3, .lease = Millis{3}, .bytes = "a"},
               "01 06 01 03 03 00 61");
  check_pinned(Presence{.instance = 0x81,
                        .sent = BootInstant{BootClock::duration{5}},
                        .role = Role::member,
                        .address = "h:1",
                        .claims = {{.partition = 3}, {.partition = 49, .since = 7, .serving = true}}},
               "01 04 8101 05 01 03 683a31  03 00 00  31 08 01");
}

TEST_CASE("a record of an unknown version or kind, or a broken one, is refused") {
  CHECK_THROWS_WITH(decode(from_hex("02 01")),
                    "a record has format version 2, and this release of dogear reads only 1");
  for (const char* hex : {"", "01", "01 07", "01 01 00", "01 02 00 01", "01 02 00 01 ffffffff0f 00",
                          "01 04 01 01 07 00", "01 04 01 01 01 05 68", "01 04 01 01 01 00 03 00"}) {
    CAPTURE(std::string(hex));
    CHECK_THROWS_AS(decode(from_hex(hex)), protocol::Malformed);
  }
}

TEST_CASE("an image gives what follows any size that it once had, also after its start was replaced") {
  Image image;
  std::string expected;
  std::vector<size_t> positions;
  for (const size_t size : {1, 0, 70'000, 5, 40'000, 40'000, 3, 2}) {
    positions.push_back(image.size());
    const std::string changes(size, static_cast<char>('a' + positions.size()));
    image.add(changes);
    expected += changes;
  }
  positions.push_back(image.size());
  for (const size_t position : positions) {
    Image replaced = image;
    replaced.replace_start(position, "start");
    replaced.add("end");
    CHECK(replaced.bytes() == "start" + expected.substr(position) + "end");
    CHECK(replaced.size() == replaced.bytes().size());
  }
}

TEST_CASE("folding keeps each offset's last value, with the details of its own commit") {
  const Timestamp early{Millis{1}};
  const Timestamp late{Millis{2}};
  const Uuid id{{'i'}};
  const std::vector<PartitionOffset> first{{0, 1, 10, "a"}, {1, 1, 11, "b"}, {2, 1, 12, ""}, {3, 1, 13, ""}};
  const std::vector<PartitionOffset> second{{1, 2, 21, ""}};
  const std::vector<PartitionOffset> third{{4, 2, 24, ""}};
  const std::vector<PartitionOffset> kept{first[0], first[3]};
  const std::vector<int32_t> deleted{2};

  Change history;
  history.add(OffsetsCommitted{"g", "t", {}, early, {}, first});
  history.add(OffsetsCommitted{"g", "t", id, late, {}, second});
  history.add(OffsetsCommitted{"g", "t", id, late, late, third});
  history.add(OffsetsDeleted{"g", "t", deleted});
  history.add(KeyValue{"key", "v"});
  history.add(KeyValue{"key"});
  const std::string folded = fold(Image{std::string(history.bytes())}.from(0));

  Change live;
  live.add(OffsetsCommitted{"g", "t", {}, early, {}, kept});
  live.add(OffsetsCommitted{"g", "t", id, late, {}, second});
  live.add(OffsetsCommitted{"g", "t", id, late, late, third});
  CHECK(to_hex(folded) == to_hex(live.bytes()));
}

}  // namespace dogear::testing
