// Offsets as files: the JSON that dogear exports, and the CSV and tables of Kafka's tools as people really save them.
//
//   - JSON is an export, a bare list of its rows, or the output of `groups describe --json`.
//   - A header has GROUP, TOPIC, PARTITION and OFFSET or CURRENT-OFFSET, in any order and case. NEW-OFFSET wins if it
//     is there, and other columns are ignored. A first line "sep=" names the separator.
//   - Skipped are titles at the top, # comments, empty rows and columns, "-" for no offset under a header, and exact
//     duplicates.
//   - Refused are 1.23E+11, 1,234, 1.234, negative numbers, two offsets for one partition, rows with columns missing or
//     to spare, and a title that could be a mistyped row.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace dogear::admin {

constexpr size_t max_offsets_file_size = size_t{64} << 20;
constexpr size_t max_offsets_file_rows = 1'000'000;
constexpr size_t max_offsets_file_rows_per_group = 250'000;

struct OffsetRow {
  std::string group;
  std::string topic;
  int32_t partition = 0;
  int64_t offset = 0;
  int32_t leader_epoch = -1;
  std::string metadata;
  std::string place;  // where the file has it, such as "line 7"
};

// The offsets in a file: at least one, and at most one for each partition of a group.
class OffsetsFile {
 public:
  // Rows that name no group are `group`'s. With `group`, other groups' rows are left out. Throws
  // std::invalid_argument, naming the line and the cause.
  OffsetsFile(std::string_view text, const std::optional<std::string>& group);
  OffsetsFile(OffsetsFile&&) = delete;

  // Groups are numbered in the order of their ids. Their rows come in the file's order, and without the id.
  size_t count_groups() const { return starts_.size() - 1; }
  const std::string& group_id(size_t group) const { return *rows_[starts_[group]].group; }
  size_t count_rows(size_t group) const { return starts_[group + 1] - starts_[group]; }
  void each_row(size_t group, const std::function<void(OffsetRow)>& visit) const;

 private:
  class Collector;

  struct Row {
    const std::string* group = nullptr;
    const std::string* topic = nullptr;
    const std::string* metadata = nullptr;
    int64_t offset = 0;
    int32_t partition = 0;
    int32_t leader_epoch = -1;
    size_t number = 0;  // of its line or entry
  };

  std::string place_of(size_t number) const;
  void find_groups();

  std::string_view unit_ = "line";
  std::unordered_set<std::string> texts_;
  std::deque<Row> rows_;
  std::vector<size_t> starts_;  // of each group's rows, and the end of the last
};

enum class GroupColumn { without, with };
std::string write_offsets_csv(const std::vector<OffsetRow>& rows, GroupColumn column);

}  // namespace dogear::admin
