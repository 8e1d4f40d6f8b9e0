#include "proxy/admin/files/offsets_file.h"

#include <stdexcept>
#include <vector>

#include <doctest/doctest.h>

#include "proxy/admin/files/csv.h"

namespace dogear::admin {
namespace {

using namespace std::string_literals;

std::vector<OffsetRow> read_offsets_file(std::string_view text, const std::optional<std::string>& only) {
  const OffsetsFile file(text, only);
  std::vector<OffsetRow> rows;
  for (size_t group = 0; group < file.count_groups(); ++group)
    file.each_row(group, [&](OffsetRow row) { rows.emplace_back(std::move(row)).group = file.group_id(group); });
  return rows;
}

// The rows as "group/topic/partition=offset ...", or the refusal.
std::string read(std::string_view text, const std::optional<std::string>& group = "g") {
  try {
    std::string result;
    for (const OffsetRow& row : read_offsets_file(text, group))
      result +=
          row.group + "/" + row.topic + "/" + std::to_string(row.partition) + "=" + std::to_string(row.offset) + " ";
    return result;
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
}

std::string utf16(std::string_view ascii) {
  std::string text = "\xFF\xFE";
  for (const char c : ascii) text += {c, '\0'};
  return text;
}

TEST_CASE("however a file was saved, it gives the same offsets") {
  const std::vector<std::string> files{
      "t,0,15\nt,1,7\n",
      "g,t,0,15\nother,t,0,99\ng,t,1,7",
      "\xEF\xBB\xBFt,0,15\r\nt,1,7\r\n",
      "t,0,15\rt,1,7\r",
      utf16("t\t0\t15\r\nt\t1\t7\r\n"),
      "t;0;15,00\nt;1;7,0\n",
      "sep=|\nt|0|15\nt|1|7\n",
      "\"t\",\"0\",\"15\"\n t , 1 , 7 \n",
      "\n,,,\n,t,0,15,,\n\n,t,1,7,,\n,,,\n",
      "Offsets before the upgrade\n\nt,0,15\n# the slow one\nt,1,7\n",
      "Saved by Ada, on Friday, at 10;;\nOffset;Topic;Partition\n15;t;0\n7;t;1\n",
      "GROUP,TOPIC,PARTITION,CURRENT-OFFSET,LOG-END-OFFSET,LAG\ng,t,0,15,20,5\ng,t,1,7,20,13\n",
      "topic,partition,CURRENT-OFFSET,NEW-OFFSET\nt,0,1,15\nt,1,-,7\n",
      "topic,partition,offset\nt,0,15\noffset,partition,topic\n7,1,t\n15,0,t\n",
      "t 0 15\nt  1   7 \r\n",
      "GROUP\u00A0 TOPIC PARTITION OFFSET\ng\u00A0\u00A0    t 0 15\ng t 1 7",
      "\nGROUP   TOPIC  PARTITION  NEW-OFFSET   g    t   0   15    app 1   t    0   99   g   t  1   7   \n",
      R"(
Consumer group 'g' has no active members.

GROUP           TOPIC           PARTITION  CURRENT-OFFSET  LOG-END-OFFSET  LAG             CONSUMER-ID     HOST            CLIENT-ID
g               t               0          15              20              5               -               -               -
g               t               2          -               20              -               a, b-1          /10.0.0.1       a, b
g               -               -          -               -               -               c-1             /10.0.0.1       c
Warning: Consumer group 'g 1 2' is rebalancing.

GROUP           TOPIC           PARTITION  CURRENT-OFFSET  LOG-END-OFFSET  LAG             CONSUMER-ID     HOST            CLIENT-ID
g t 1 2         t               0          99              20              5               -               -               -
g               t               1          7               20              13              -               -               -
)",
      R"(WARN: No action will be performed.

GROUP  TOPIC  PARTITION  NEW-OFFSET
g      t      0          15
a long one t      0          99
g      t      1          7)",
      R"({"offsets":[{"group":"g","topic":"t","partition":0,"offset":15},{"topic":"t","partition":1,"offset":7}]})",
      R"(// by hand
 [{"topic":"t","partition":"0","offset":"15"},{"Topic":"t","Partition":1,"Offset":7},])",
      R"({"members":[{"offsets":[1],"group":2}],"offsets":[{"topic":"t","partition":0,"offset":15,"x":{"offset":1}},
          {"t\u006fpic":"\u0074","partition":1,"offset":7}],"more":[{"topic":"u"}],"group":"g"})",
      R"({"offsets":[5],"offsets":[{"topic":"t","partition":0,"offset":[],"offset":15},
          {"topic":"t","partition":1,"Offset":null,"offset":7}]})",
  };
  for (const std::string& file : files) {
    CAPTURE(file);
    CHECK(read(file) == "g/t/0=15 g/t/1=7 ");
  }
}

TEST_CASE("a file in doubt is refused, with the line, the value and the cause") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"t,0,1\r\n\r\nt,1,1.23E+11", R"(line 3: the offset "1.23E+11" is in scientific notation)"},
      {"t,0,\"1,234\"", R"(line 1: the offset "1,234" is not plain digits)"},
      {"g,t,0,1\ng\0,t,0,1"s, R"(line 2: the group "g\x00" has a zero byte)"},
      {"t;0;1.000", R"(line 1: the offset "1.000" is not plain digits)"},
      {"t,0,5\nt,1,1,234", R"(line 2: "234" is in column 4, which line 1 does not have)"},
      {"t,1,1,234\nt,0,5", R"(line 2: "t,0,5" has fewer columns than line 1)"},
      {"t,0,-1", R"(line 1: the offset "-1" is negative)"},
      {"t,2147483648,1", R"(line 1: the partition "2147483648" is too large)"},
      {"t,0,1\nt,1,1\nt,0,2", "line 3: partition 0 of t has offset 2, but line 1 gave it 1"},
      {"t,O,l5\nt,1,7", R"(line 1: the partition "O" is not a number)"},
      {"t 0 15\nt,1,7", R"(line 1: "t 0 15" is not topic,partition,offset)"},
      {"t 0 15\nt 1 1 234", R"(line 2: "234" is in column 4, which line 1 does not have)"},
      {"GROUP TOPIC PARTITION NEW-OFFSET g t 0 15 g t 1", R"(line 1: "g,t,1" has fewer columns)"},
      {"TOPIC PARTITION OFFSET LAG CONSUMER-ID\nt 0 1 234 5 -", R"(line 2: "-" is in column 6)"},
      {"t 0 15\nt 1 -", R"(line 2: the offset "-" is not a number)"},
      {"GROUP TOPIC PARTITION NEW-OFFSET\ng t 0 15 g t 1 7", R"(line 2: "g" is in column 5)"},
      {"t,0\nt,1,7", R"(line 1: "t,0" is not topic,partition,offset)"},
      {"t.0.15\nt,1,7", R"(line 1: "t.0.15" is not topic,partition,offset)"},
      {"g,t,0,1\n,t,1,7", "line 2: the group is missing"},
      {"\"two\nlines\",t,0,1\ng,t t,0,1", R"(line 3: "t t" is not a topic's name)"},
      {"t,0,1\n\"t,1,7\nt,2,7", "line 2: a quote is opened and never closed"},
      {"t,0,1\n\"t\"x,1,7", "line 2: a quote is out of place"},
      {"caf\xE9,t,0,1", R"(line 1: the group "caf\xe9" is not UTF-8)"},
      {"topic,partition,lag\nt,0,1", "line 1: the header has no column named OFFSET"},
      {"topic,partition,offset,current offset", R"(line 1: the columns "offset" and "current offset" mean the same)"},
      {"topic,partition,offset\n", "the file has no offsets"},
      {"h,t,0,1", R"(the file has no offsets of group "g", only of others such as "h")"},
      {"```json\n[]\n```", "line 1: remove the Markdown fence"},
      {"PK\3\4\24\0\6\0"s, "the file is not UTF-8 text"},
      {utf16("t,0,1") + "2", "the file's UTF-16 cannot be decoded"},
      {"{\"offsets\": [\n{\"topic\" \"t\"}]}", "line 2: the JSON is malformed"},
      {R"([{"topic":"t","partition":0,"offset":1.23e11}])", R"(entry 1: "offset" is "123000000000.0")"},
      {R"([{"topic":"t","partition":0,"offset":null}])", "entry 1: the offset is missing"},
      {R"([{"topic":"t","partition":0,"offset":1},[1]])", R"(entry 2: "[...]" is not an object)"},
      {R"([{"topic":{"a":1}}])", R"(entry 1: "topic" is "{...}", which is neither)"},
      {R"([{"offset":1,"Offset":1}])", R"(entry 1: "Offset" means the same as another key)"},
      {R"({"offsets":[],"group":1})", R"(the JSON's "group" is not text)"},
      {"[] []", "line 1: the JSON is malformed"},
      {std::string(100, '['), "line 1: the JSON is malformed"},
      {R"({"groups":[]})", R"(the JSON has no list named "offsets")"},
  };
  for (const auto& [file, message] : cases) CHECK(read(file).substr(0, message.size()) == message);
  CHECK(read("t,0,1", std::nullopt) == "line 1: it names no group; add a group column, or give --group");
}

TEST_CASE("a file beyond the limits is refused") {
  CHECK(read(std::string(max_offsets_file_size + 1, '\n')) == "the file is larger than 64 MiB");
  CHECK(read("t,0,1" + std::string(max_csv_columns, ',')) == "line 1: it has more than 16384 columns");
  CHECK(read(std::string(32'768, 'g') + ",t,0,1") == "line 1: the group has more than 32,767 bytes");
  CHECK(read("t,0,1", std::string(32'768, 'g')) == "line 1: a group id has at most 32,767 bytes");
  std::string many;
  for (size_t partition = 0; partition <= max_offsets_file_rows_per_group; ++partition)
    many += "t," + std::to_string(partition) + ",1\n";
  CHECK(read(many) == "line 250001: a file has at most 250000 offsets of one group");
}

TEST_CASE("a described group's JSON keeps its group, leader epochs and metadata") {
  const auto rows = read_offsets_file(
      R"({"group":"a","offsets":[{"topic":"t","partition":2,"offset":9007199254740993,"leader_epoch":4,"metadata":" m"}]})",
      std::nullopt);
  REQUIRE(rows.size() == 1);
  CHECK(rows[0].group == "a");
  CHECK(rows[0].offset == 9'007'199'254'740'993);
  CHECK(rows[0].leader_epoch == 4);
  CHECK(rows[0].metadata == " m");
}

TEST_CASE("written CSV is Kafka's, and a group id is never a formula") {
  const std::vector<OffsetRow> rows{{"my-group", "t", 0, 15}, {"=1+\"2\"", "t", 1, 7}};
  CHECK(write_offsets_csv(rows, GroupColumn::without) == "t,0,15\nt,1,7\n");
  CHECK(write_offsets_csv(rows, GroupColumn::with) == "my-group,t,0,15\n\"'=1+\"\"2\"\"\",t,1,7\n");
  for (const std::string group : {"+1", "-1", "@a", "\ta", " =a"}) CHECK(text_cell(group) == "\"'" + group + "\"");
}

TEST_CASE("any group id comes back from CSV as it went in") {
  for (const std::string group :
       {"",       " ",  "'",   "'a", "'=a", "=a",        "-a",    "\ta",   " a ", "a,b",           "a;1;2;b", "a\"b",
        "a\r\nb", "#a", "```", "/a", "[1]", "{\"a\":1}", "sep=;", "topic", "12",  "\xEF\xBB\xBFz", "größe"}) {
    CHECK(read(write_offsets_csv({{group, "t", 0, 15}}, GroupColumn::with), std::nullopt) == group + "/t/0=15 ");
  }
  CHECK(read("[eu]g,t,0,15", std::nullopt) == "[eu]g/t/0=15 ");
}

}  // namespace
}  // namespace dogear::admin
