// Offsets as files: the JSON that dogear exports, and the CSV of kafka-consumer-groups as people really save it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dogear::admin {

constexpr size_t max_offsets_file_size = size_t{64} << 20;
constexpr size_t max_offsets_file_rows = 1'000'000;

struct OffsetRow {
  std::string group;
  std::string topic;
  int32_t partition = 0;
  int64_t offset = 0;
  int32_t leader_epoch = -1;
  std::string metadata;
  std::string place;  // where the file has it, such as "line 7"
};

// Rows that name no group are `group`'s. With `group`, other groups' rows are left out. There is at least one row, and
// one for each group and partition. Throws std::invalid_argument, naming the line and the cause.
std::vector<OffsetRow> read_offsets_file(std::string_view text, const std::optional<std::string>& group);

enum class GroupColumn { without, with };
std::string write_offsets_csv(const std::vector<OffsetRow>& rows, GroupColumn column);

}  // namespace dogear::admin
