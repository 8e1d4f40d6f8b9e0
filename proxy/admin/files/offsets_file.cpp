#include "proxy/admin/files/offsets_file.h"

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include "protocol/text.h"
#include "protocol/wire.h"
#include "proxy/admin/files/csv.h"
#include "proxy/admin/files/offsets_readers.h"
#include "proxy/admin/files/saved_text.h"

namespace dogear::admin {

using namespace offsets_readers;

namespace {

std::string_view why_not_whole(std::string_view text) {
  if (text.starts_with('-') && is_digits(text.substr(1))) return "is negative";
  if (is_digits(text)) return "is too large";
  if (!is_digits(text.substr(0, 1))) return "is not a number";
  if (text.find_first_not_of("0123456789.,eE+") == std::string_view::npos && text.find_first_of("eE") < text.size())
    return "is in scientific notation, which drops digits; format the column as whole numbers and save it again";
  return "is not plain digits; write it without decimals or thousands separators";
}

template <typename Number>
Number whole_number(std::string_view place, std::string_view name, std::string_view value) {
  const std::string_view text = stripped(value);
  if (text.empty()) refuse(place, fmt::format("the {} is missing", name));
  // 12.0 and 12,00 can only be twelve. 12.000 may be twelve thousand.
  const std::string_view digits = text.substr(0, text.find_first_of(".,"));
  const std::string_view rest = text.substr(digits.size());
  const bool whole = rest.empty() || rest.substr(1) == "0" || rest.substr(1) == "00";
  Number number = 0;
  if (whole && is_digits(digits) && std::from_chars(digits.begin(), digits.end(), number).ec == std::errc{})
    return number;
  refuse(place, fmt::format("the {} {} {}", name, shown(text), why_not_whole(text)));
}

std::string_view checked_text(std::string_view place, std::string_view name, std::string_view text) {
  if (text.size() > protocol::max_string_size) refuse(place, fmt::format("the {} has more than 32,767 bytes", name));
  if (protocol::valid_utf8(text) != text)
    refuse(place, fmt::format("the {} {} is not UTF-8; save the file as UTF-8", name, shown(text)));
  return text;
}

std::string_view topic_name(std::string_view place, std::string_view value) {
  const std::string_view name = stripped(value);
  if (name.empty()) refuse(place, "the topic is missing");
  if (!protocol::is_topic_name(name))
    refuse(place, fmt::format("{} is not a topic's name, which has up to 249 letters, digits, . _ and -", shown(name)));
  return name;
}

}  // namespace

// Checks rows, and keeps one for each partition of the wanted groups.
class OffsetsFile::Collector final : public RowSink {
 public:
  Collector(OffsetsFile& file, const std::optional<std::string>& group) : file_(file), wanted_(group) {}

  void expect_entries(std::optional<std::string> group) override {
    file_.unit_ = "entry";
    files_group_ = std::move(group);
  }

  void add(size_t number, Values values) override {
    using enum Field;
    const std::string place = file_.place_of(number);
    if (++seen_ > max_offsets_file_rows)
      refuse(place, fmt::format("a file has at most {} rows", max_offsets_file_rows));
    Row row{.number = number};
    const std::string_view name = topic_name(place, values[topic]);
    row.partition = whole_number<int32_t>(place, "partition", values[partition]);
    row.offset = whole_number<int64_t>(place, "offset", values[values.contains(new_offset) ? new_offset : offset]);
    if (!values[leader_epoch].empty() && values[leader_epoch] != "-1" && values[leader_epoch] != "-")
      row.leader_epoch = whole_number<int32_t>(place, "leader epoch", values[leader_epoch]);
    checked_text(place, "metadata", values[metadata]);
    row.group =
        values.contains(group) ? if_wanted(place, checked_text(place, "group", values[group])) : default_group(place);
    if (row.group == nullptr) return;
    row.topic = intern(name);
    row.metadata = intern(values[metadata]);
    keep(place, row);
  }

  void finish() const {
    if (!file_.rows_.empty()) return;
    if (seen_ == 0) throw std::invalid_argument("the file has no offsets");
    throw std::invalid_argument(fmt::format("the file has no offsets of group {}, only of others such as {}",
                                            shown(*wanted_), shown(other_group_)));
  }

 private:
  // Compares rows by their group and partition.
  struct Position {
    const Row* row;

    auto key() const { return std::tuple{row->group, row->topic, row->partition}; }
    bool operator==(const Position& other) const { return key() == other.key(); }

    template <class State>
    friend State AbslHashValue(State state, const Position& one) {  // NOLINT(readability-identifier-naming)
      return State::combine(std::move(state), one.key());
    }
  };

  // Equal texts share one copy, so rows can compare them by address.
  const std::string* intern(std::string_view text) { return &*file_.texts_.insert(std::string(text)).first; }

  const std::string* if_wanted(std::string_view place, std::string_view id) {
    if (id.contains('\0')) refuse(place, fmt::format("the group {} has a zero byte", shown(id)));
    if (id.size() > protocol::max_string_size) refuse(place, "a group id has at most 32,767 bytes");
    if (!wanted_ || id == *wanted_) return intern(id);
    other_group_ = id;
    return nullptr;
  }

  // Worked out once, since a long id may stand for a million rows.
  const std::string* default_group(std::string_view place) {
    if (default_group_) return *default_group_;
    if (!files_group_ && !wanted_) refuse(place, "it names no group; add a group column, or give --group");
    return default_group_.emplace(
        if_wanted(place, files_group_ ? checked_text(place, "group", *files_group_) : std::string_view(*wanted_)));
  }

  void keep(std::string_view place, const Row& row) {
    const auto [found, is_new] = positions_.insert({&file_.rows_.emplace_back(row)});
    if (is_new) return;
    file_.rows_.pop_back();
    const Row& first = *found->row;
    const auto refuse_repeat = [&](const std::string& cause) {
      refuse(place, fmt::format("partition {} of {} has {}", row.partition, *row.topic, cause));
    };
    if (row.offset != first.offset)
      refuse_repeat(
          fmt::format("offset {}, but {} gave it {}", row.offset, file_.place_of(first.number), first.offset));
    if (row.leader_epoch != first.leader_epoch || row.metadata != first.metadata)
      refuse_repeat("another leader epoch or metadata than in " + file_.place_of(first.number));
  }

  OffsetsFile& file_;
  const std::optional<std::string>& wanted_;
  std::optional<std::string> files_group_;
  std::optional<const std::string*> default_group_;
  std::string other_group_;
  size_t seen_ = 0;
  absl::flat_hash_set<Position> positions_;
};

OffsetsFile::OffsetsFile(std::string_view text, const std::optional<std::string>& group) {
  if (text.size() > max_offsets_file_size)
    throw std::invalid_argument(fmt::format("the file is larger than {} MiB", max_offsets_file_size >> 20));
  std::string decoded;
  text = as_utf8(text, decoded);
  if (text.substr(0, 8).contains('\0'))
    throw std::invalid_argument("the file is not UTF-8 text; save it as CSV or JSON, in UTF-8");
  if (text.starts_with("```")) refuse("line 1", "remove the Markdown fence from around the offsets");

  Collector collector(*this, group);
  if (!read_json_offsets(text, collector)) read_csv_offsets(text, collector);
  collector.finish();
  find_groups();
}

void OffsetsFile::find_groups() {
  std::ranges::sort(rows_, [](const Row& one, const Row& other) {
    return one.group == other.group ? one.number < other.number : *one.group < *other.group;
  });
  for (size_t i = 0; i < rows_.size(); ++i) {
    if (i == 0 || rows_[i].group != rows_[i - 1].group) starts_.push_back(i);
    if (i - starts_.back() == max_offsets_file_rows_per_group) {
      refuse(place_of(rows_[i].number),
             fmt::format("a file has at most {} offsets of one group", max_offsets_file_rows_per_group));
    }
  }
  starts_.push_back(rows_.size());
}

void OffsetsFile::each_row(size_t group, const std::function<void(OffsetRow)>& visit) const {
  for (size_t i = starts_[group]; i < starts_[group + 1]; ++i) {
    const Row& row = rows_[i];
    visit({{}, *row.topic, row.partition, row.offset, row.leader_epoch, *row.metadata, place_of(row.number)});
  }
}

std::string OffsetsFile::place_of(size_t number) const { return fmt::format("{} {}", unit_, number); }

std::string write_offsets_csv(const std::vector<OffsetRow>& rows, GroupColumn column) {
  std::string text;
  for (const OffsetRow& row : rows) {
    if (column == GroupColumn::with) text += text_cell(row.group) + ",";
    text += fmt::format("{},{},{}\n", row.topic, row.partition, row.offset);
  }
  return text;
}

}  // namespace dogear::admin
