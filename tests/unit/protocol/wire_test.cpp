// Primitives, frames, buffers and text.
#include "protocol/wire.h"

#include <algorithm>

#include <doctest/doctest.h>

#include "protocol/frame.h"
#include "protocol/messages/api_versions.h"
#include "protocol/messages/membership.h"
#include "protocol/text.h"
#include "tests/unit/hex.h"
#include "tests/unit/property.h"

namespace dogear::protocol {
namespace {

using testing::from_hex;
using testing::holds;
using testing::to_hex;

constexpr Format fixed{};
constexpr Format flexible{.flexible = true};

using MaybeString = std::optional<std::string>;

template <class T>
void check_encoding(const T& value, Format format, const char* digits) {
  INFO(std::string(digits));
  CHECK(to_hex(encode(value, format)) == to_hex(from_hex(digits)));
  CHECK((decode<T>(from_hex(digits), format) == value));
}

struct Plain {
  int8_t number = 0;

  static void fields(auto& wire, auto& self) { wire(self.number); }
};

struct Tagged : Plain {
  std::optional<int16_t> extra;
  UnknownTags tags;

  static void tagged_fields(auto& tag, auto& self) { tag(0, self.extra); }
};

TEST_CASE("numbers are big-endian and signed") {
  check_encoding(int8_t{-2}, fixed, "fe");
  check_encoding(int16_t{0x0102}, fixed, "0102");
  check_encoding(std::numeric_limits<int32_t>::min(), fixed, "80000000");
  check_encoding(int64_t{0x0102030405060708}, flexible, "0102030405060708");
  check_encoding(Timeout{-1}, fixed, "ffffffff");
  check_encoding(Error{12345}, fixed, "3039");
  check_encoding(true, fixed, "01");
  CHECK(decode<bool>(from_hex("7f"), fixed));
}

TEST_CASE("flexible versions have compact lengths, and null differs from empty in both kinds") {
  check_encoding(std::string("ab"), fixed, "0002 6162");
  check_encoding(std::string("ab"), flexible, "03 6162");
  check_encoding(Bytes{"ab"}, fixed, "00000002 6162");
  check_encoding(std::vector<int16_t>{5}, fixed, "00000001 0005");
  check_encoding(std::vector<int16_t>{5}, flexible, "02 0005");
  check_encoding(MaybeString{}, fixed, "ffff");
  check_encoding(MaybeString{""}, fixed, "0000");
  check_encoding(MaybeString{}, flexible, "00");
  check_encoding(MaybeString{""}, flexible, "01");
  check_encoding(std::optional<std::vector<int8_t>>{}, fixed, "ffffffff");
}

TEST_CASE("a null where none is allowed is malformed") {
  CHECK_THROWS_AS(decode<std::string>(from_hex("ffff"), fixed), Malformed);
  CHECK_THROWS_AS(decode<std::string>(from_hex("8000"), fixed), Malformed);
  CHECK_THROWS_AS(decode<std::vector<int8_t>>(from_hex("00"), flexible), Malformed);
}

TEST_CASE("a varint takes one to five bytes") {
  const std::vector<std::pair<uint32_t, std::string>> cases{
      {0, "00"}, {127, "7f"}, {128, "8001"}, {16383, "ff7f"}, {16384, "808001"}, {UINT32_MAX, "ffffffff0f"}};
  for (const auto& one : cases) {
    Buffer written;
    Writer(written).varint(one.first);
    CHECK(to_hex(written.view()) == one.second);
    CHECK(Reader(written.view()).varint() == one.first);
  }
  CHECK_THROWS_AS(Reader(from_hex("808080808000")).varint(), Malformed);
  CHECK_THROWS_AS(Reader(from_hex("80")).varint(), Malformed);
}

TEST_CASE("a string may have 32,767 bytes, though a compact length could claim more") {
  const std::string longest(32'767, 'x');
  CHECK(decode<std::string>(encode(longest, fixed), fixed).size() == longest.size());
  CHECK(decode<std::string>(encode(longest, flexible), flexible).size() == longest.size());
  CHECK_THROWS_WITH_AS(decode<std::string>(encode(Bytes{longest + "x"}, flexible), flexible),
                       "a string has 32768 bytes, over the limit of 32767", Malformed);
}

TEST_CASE("a length is checked against the input before anything is allocated") {
  CHECK_THROWS_WITH_AS(decode<std::vector<std::string>>(from_hex("7fffffff 0000"), fixed),
                       "a field needs 2147483647 bytes where 2 remain", Malformed);
  CHECK_THROWS_AS(decode<Bytes>(from_hex("ffffffff0f 00"), flexible), Malformed);
  CHECK_THROWS_AS(decode<Bytes>(from_hex("00000003 6162"), fixed), Malformed);
}

TEST_CASE("the limit on elements is for all arrays of a message together") {
  using Nested = std::vector<std::vector<int8_t>>;
  const auto two_arrays = [](size_t elements) {
    return from_hex("00000002 00000001 00") + encode(Bytes{std::string(elements - 3, '\0')}, fixed);
  };
  CHECK(decode<Nested>(two_arrays(max_elements_per_message), fixed).size() == 2);
  CHECK_THROWS_WITH_AS(decode<Nested>(two_arrays(max_elements_per_message + 1), fixed),
                       "a message has over 2000000 array elements", Malformed);
}

TEST_CASE("tagged fields") {
  const std::string bytes = from_hex("07 02 00 02 0102 8001 03 616263");

  SUBCASE("are skipped by a message that has no use for them") {
    Reader reader(bytes, flexible);
    CHECK(reader.read<Plain>().number == 7);
    CHECK(reader.remaining().empty());
  }
  SUBCASE("are decoded if known and kept if not, so that a rewrite loses none") {
    const auto message = decode<Tagged>(bytes, flexible);
    CHECK(message.extra.value_or(0) == 0x0102);
    REQUIRE(message.tags.size() == 1);
    CHECK(message.tags[0].tag == 128);
    CHECK(to_hex(encode(message, flexible)) == to_hex(bytes));
  }
  SUBCASE("cannot read past their own size") {
    CHECK_THROWS_AS(decode<Tagged>(from_hex("07 01 00 01 0102"), flexible), Malformed);
  }
  SUBCASE("are not written in older versions") {
    CHECK(to_hex(encode(decode<Tagged>(bytes, flexible), fixed)) == "07");
  }
}

TEST_CASE("a frame may be as large as the limit and no larger") {
  CHECK(frame_size(from_hex("00000064"), 100) == 104);
  CHECK_THROWS_AS(frame_size(from_hex("00000065"), 100), Malformed);
  CHECK_THROWS_AS(frame_size(from_hex("ffffffff"), SIZE_MAX), Malformed);
}

TEST_CASE("a flexible request's header has tags, but its client id keeps a fixed length") {
  const std::string frame = from_hex("00000016 000c 0004 00000007 000163 00 026700000003026d0000");
  Buffer written;
  write_request(written, {ApiKey::heartbeat, 4, 7}, "c", HeartbeatRequest{GroupId{"g"}, 3, MemberId{"m"}});
  CHECK(to_hex(written.view()) == to_hex(frame));

  const std::string unusual = from_hex("00000010 000c 0004 00000007 ffff 01 05 01 aa beef");
  const RequestFrame parts = split_request(unusual);
  CHECK(parts.head.correlation == 7);
  CHECK(parts.client_id.empty());
  CHECK(to_hex(parts.body) == "beef");
}

TEST_CASE("a flexible response's header has tags, except that of ApiVersions") {
  Buffer written;
  write_response(written, {ApiKey::heartbeat, 4, 7}, HeartbeatResponse{.error = Error::rebalance_in_progress});
  CHECK(to_hex(written.view()) == to_hex(from_hex("0000000c 00000007 00 00000000 001b 00")));

  written.clear();
  write_response(written, {ApiKey::api_versions, 3, 7}, ApiVersionsResponse{});
  CHECK(to_hex(written.view()) == to_hex(from_hex("00000007 00000007 0000 01")));
}

TEST_CASE("keys that dogear does not know are not found") {
  for (const int16_t key : std::initializer_list<int16_t>{-1, 4, 52, api_key_count, INT16_MAX}) {
    CHECK(find_api(ApiKey{key}) == nullptr);
  }
  CHECK(api(ApiKey::fetch).versions.newest == 15);
}

TEST_CASE("a buffer behaves as a queue of bytes") {
  CHECK(holds("against a string", [](const std::vector<uint16_t>& steps) {
    Buffer buffer;
    std::string model;
    for (const uint16_t step : steps) {
      const size_t count = step / 2 % 700;
      if (step % 2 == 0) {
        const std::string bytes = std::to_string(step) + std::string(count, '.');
        buffer.append(bytes);
        model += bytes;
      } else {
        buffer.consume(std::min(count, buffer.size()));
        model.erase(0, count);
        buffer.trim(count);
      }
      RC_ASSERT(std::string(buffer.view()) == model);
    }
  }));
}

TEST_CASE("text is measured and hashed as Java does") {
  CHECK(java_hash("my-consumer-group") == 1513705513);
  CHECK(java_hash("orders") == -1008770331);
  CHECK(java_hash("grüße-日本") == 346453725);
  CHECK(java_hash("g😀") == 1871882);
  CHECK(java_length("é日😀") == 4);
  CHECK(java_length("\xf0\x9f\x98") == 1);
  CHECK(java_length("\xc0\x80") == 2);
  CHECK(valid_utf8("é\xff-\xe6\x97") == "é\uFFFD-\uFFFD");
}

TEST_CASE("no text can break out of its quotes in the log") {
  CHECK(protocol::quoted("a\"b\n\x1b") == R"("a\"b\n\x1b")");
  CHECK(holds("of any bytes", [](const std::string& text) {
    const std::string safe = protocol::quoted(text);
    RC_ASSERT(std::ranges::none_of(safe, [](unsigned char byte) { return byte < ' '; }));
    RC_ASSERT(valid_utf8(safe) == safe);
  }));
}

}  // namespace
}  // namespace dogear::protocol
