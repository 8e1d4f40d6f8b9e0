// The JSON and CSV readers behind OffsetsFile, and the helpers that they share. Internal to this folder.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace dogear::admin::offsets_readers {

// One row's values as the file spells them.
enum class Field { group, topic, partition, offset, new_offset, leader_epoch, metadata };
using Values = std::map<Field, std::string_view>;

class RowSink {
 public:
  virtual ~RowSink() = default;

  // For JSON, which may have a group of its own for the entries that name none.
  virtual void expect_entries(std::optional<std::string> group) = 0;

  // `number` is that of its line or entry.
  virtual void add(size_t number, Values values) = 0;
};

// Both throw std::invalid_argument. read_json_offsets returns false, and adds no row, if the text is not JSON.
bool read_json_offsets(std::string_view text, RowSink& sink);
void read_csv_offsets(std::string_view text, RowSink& sink);

bool looks_like_csv(std::string_view text);

[[noreturn]] void refuse(std::string_view place, std::string_view cause);
std::string shown(std::string_view value);  // quoted, and cut short
std::string line_name(size_t line);
bool is_digits(std::string_view text);
std::optional<Field> field_named(std::string_view spelled);
std::string_view stripped(std::string_view text);

}  // namespace dogear::admin::offsets_readers
