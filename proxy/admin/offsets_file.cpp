#include "proxy/admin/offsets_file.h"

#include <iconv.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <stdexcept>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <boost/json/parser.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/core.h>

#include "protocol/text.h"
#include "protocol/wire.h"
#include "proxy/admin/csv.h"

namespace dogear::admin {
namespace {

namespace json = boost::json;

constexpr size_t max_title_rows = 100;
constexpr size_t max_shown_length = 80;
constexpr size_t separator_sample_size = size_t{256} << 10;

[[noreturn]] void refuse(std::string_view place, std::string_view cause) {
  throw std::invalid_argument(fmt::format("{}: {}", place, cause));
}

std::string shown(std::string_view value) {
  const std::string_view start = protocol::java_prefix(value, max_shown_length);
  return protocol::quoted(start) + (start.size() < value.size() ? "..." : "");
}

std::string line_name(size_t line) { return fmt::format("line {}", line); }

bool is_digits(std::string_view text) { return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit); }

// One row's values as the file spells them, in either format.

enum class Field { group, topic, partition, offset, new_offset, leader_epoch, metadata };
using Values = std::map<Field, std::string>;

std::optional<Field> field_named(std::string name) {
  using enum Field;
  static const std::map<std::string, Field> fields{{"group", group},           {"groupid", group},
                                                   {"groupname", group},       {"consumergroup", group},
                                                   {"consumergroupid", group}, {"topic", topic},
                                                   {"topicname", topic},       {"partition", partition},
                                                   {"partitionid", partition}, {"offset", offset},
                                                   {"currentoffset", offset},  {"committedoffset", offset},
                                                   {"newoffset", new_offset},  {"leaderepoch", leader_epoch},
                                                   {"metadata", metadata}};
  std::erase_if(name, [](char c) { return !absl::ascii_isalnum(c); });
  const auto found = fields.find(absl::AsciiStrToLower(name));
  return found == fields.end() ? std::nullopt : std::optional(found->second);
}

std::string_view why_not_whole(std::string_view text) {
  if (text.starts_with('-') && is_digits(text.substr(1))) return "is negative";
  if (is_digits(text)) return "is too large";
  if (!is_digits(text.substr(0, 1))) return "is not a number";
  if (text.find_first_not_of("0123456789.,eE+") == std::string_view::npos && text.find_first_of("eE") < text.size())
    return "is in scientific notation, which drops digits; format the column as whole numbers and save it again";
  return "is not plain digits; write it without decimals or thousands separators";
}

template <typename Number>
Number whole_number(std::string_view place, std::string_view name, const std::string& value) {
  const std::string text(absl::StripAsciiWhitespace(value));
  if (text.empty()) refuse(place, fmt::format("the {} is missing", name));
  // 12.0 and 12,00 can only be twelve. 12.000 may be twelve thousand.
  const std::string_view digits = std::string_view(text).substr(0, text.find_first_of(".,"));
  const std::string_view rest = std::string_view(text).substr(digits.size());
  const bool whole = rest.empty() || rest.substr(1) == "0" || rest.substr(1) == "00";
  Number number = 0;
  if (whole && is_digits(digits) && std::from_chars(digits.begin(), digits.end(), number).ec == std::errc{})
    return number;
  refuse(place, fmt::format("the {} {} {}", name, shown(text), why_not_whole(text)));
}

std::string checked_text(std::string_view place, std::string_view name, std::string text) {
  if (text.size() > protocol::max_string_size) refuse(place, fmt::format("the {} has more than 32,767 bytes", name));
  if (protocol::valid_utf8(text) != text)
    refuse(place, fmt::format("the {} {} is not UTF-8; save the file as UTF-8", name, shown(text)));
  return text;
}

std::string topic_name(std::string_view place, const std::string& value) {
  std::string name(absl::StripAsciiWhitespace(value));
  if (name.empty()) refuse(place, "the topic is missing");
  if (!protocol::is_topic_name(name))
    refuse(place, fmt::format("{} is not a topic's name, which has up to 249 letters, digits, . _ and -", shown(name)));
  return name;
}

// Checks rows, and keeps one for each partition of the wanted groups.
class Collector {
 public:
  explicit Collector(const std::optional<std::string>& group) : group_(group) {}

  void add(const std::string& place, Values values) {
    using enum Field;
    if (++seen_ > max_offsets_file_rows)
      refuse(place, fmt::format("a file has at most {} rows", max_offsets_file_rows));
    OffsetRow row{.place = place};
    row.topic = topic_name(place, values[topic]);
    row.partition = whole_number<int32_t>(place, "partition", values[partition]);
    row.offset = whole_number<int64_t>(place, "offset", values[values.contains(new_offset) ? new_offset : offset]);
    if (!values[leader_epoch].empty() && values[leader_epoch] != "-1" && values[leader_epoch] != "-")
      row.leader_epoch = whole_number<int32_t>(place, "leader epoch", values[leader_epoch]);
    row.metadata = checked_text(place, "metadata", values[metadata]);
    if (!values.contains(group) && !group_) refuse(place, "it names no group; add a group column, or give --group");
    row.group = values.contains(group) ? checked_text(place, "group", values[group]) : *group_;
    if (row.group.contains('\0')) refuse(place, fmt::format("the group {} has a zero byte", shown(row.group)));
    if (group_ && row.group != *group_) {
      other_group_ = row.group;
    } else {
      keep(std::move(row));
    }
  }

  std::vector<OffsetRow> finish() && {
    if (!rows_.empty()) return std::move(rows_);
    if (seen_ == 0) throw std::invalid_argument("the file has no offsets");
    throw std::invalid_argument(fmt::format("the file has no offsets of group {}, only of others such as {}",
                                            shown(*group_), shown(other_group_)));
  }

 private:
  void keep(OffsetRow row) {
    const auto [found, is_new] = positions_.try_emplace({row.group, row.topic, row.partition}, rows_.size());
    if (is_new) return rows_.push_back(std::move(row));
    const OffsetRow& first = rows_[found->second];
    const std::string subject = fmt::format("partition {} of {}", row.partition, row.topic);
    if (row.offset != first.offset)
      refuse(row.place,
             fmt::format("{} has offset {}, but {} gave it {}", subject, row.offset, first.place, first.offset));
    if (row.leader_epoch != first.leader_epoch || row.metadata != first.metadata)
      refuse(row.place, fmt::format("{} has another leader epoch or metadata than in {}", subject, first.place));
  }

  const std::optional<std::string>& group_;
  std::string other_group_;
  size_t seen_ = 0;
  std::vector<OffsetRow> rows_;
  std::map<std::tuple<std::string, std::string, int32_t>, size_t> positions_;
};

// CSV

size_t count_filled(const CsvRow& row) { return row.cells.size() - std::ranges::count(row.cells, ""); }

bool looks_like_offsets(const CsvRow& row) {
  return count_filled(row) >= 3 && std::ranges::count_if(row.cells, is_digits) >= 2;
}

bool is_header(const CsvRow& row) {
  const auto names = [&](Field field) {
    return std::ranges::any_of(row.cells, [&](const std::string& cell) { return field_named(cell) == field; });
  };
  return std::ranges::none_of(row.cells, is_digits) && names(Field::topic) && names(Field::partition);
}

bool is_comment(const CsvRow& row) { return row.cells.front().starts_with('#') && count_filled(row) < 3; }

// With no header to mark the start, "orders 0 15" and "orders,0" must not pass for titles.
bool could_be_mistyped_offsets(const CsvRow& row) {
  const std::vector<std::string> words =
      absl::StrSplit(absl::StrJoin(row.cells, " "), absl::ByAnyChar(" \t,;|"), absl::SkipEmpty());
  if (words.size() == 1) return std::ranges::any_of(words.front(), absl::ascii_isdigit);
  if (words.size() <= 4) return count_filled(row) >= 3 || std::ranges::any_of(words, is_digits);
  return count_filled(row) >= 3 || (is_digits(words.back()) && is_digits(words[words.size() - 2]));
}

// Which column holds what.
struct Layout {
  std::map<Field, size_t> columns;
  size_t begin = 0;
  size_t end = 0;
  size_t line = 0;

  static Layout of_header(const CsvRow& row) {
    Layout layout{.end = row.cells.size(), .line = row.line};
    for (size_t i = 0; i < row.cells.size(); ++i) {
      const std::optional<Field> field = field_named(row.cells[i]);
      if (!field || layout.columns.try_emplace(*field, i).second) continue;
      refuse(line_name(row.line), fmt::format("the columns {} and {} mean the same; remove one",
                                              shown(row.cells[layout.columns[*field]]), shown(row.cells[i])));
    }
    if (!layout.columns.contains(Field::offset) && !layout.columns.contains(Field::new_offset))
      refuse(line_name(row.line), "the header has no column named OFFSET, CURRENT-OFFSET or NEW-OFFSET");
    return layout;
  }

  static Layout of_first_row(const CsvRow& row) {
    const size_t end = row.cells.size();
    const size_t begin = std::ranges::find_if_not(row.cells, &std::string::empty) - row.cells.begin();
    if (end - begin != 3 && end - begin != 4) {
      refuse(line_name(row.line),
             fmt::format("{} is not topic,partition,offset or group,topic,partition,offset, nor a header that names "
                         "those columns; if it is a title, remove it",
                         shown(absl::StrJoin(row.cells, ","))));
    }
    Layout layout{
        {{Field::topic, end - 3}, {Field::partition, end - 2}, {Field::offset, end - 1}}, begin, end, row.line};
    if (end - begin == 4) layout.columns[Field::group] = begin;
    return layout;
  }

  size_t offset_column() const {
    return columns.at(columns.contains(Field::new_offset) ? Field::new_offset : Field::offset);
  }

  Values values(const CsvRow& row) const {
    for (size_t i = 0; i < row.cells.size(); ++i) {
      if ((i >= begin && i < end) || row.cells[i].empty()) continue;
      refuse(line_name(row.line),
             fmt::format("{} is in column {}, which line {} does not have; is a separator too many, "
                         "as in 1,234?",
                         shown(row.cells[i]), i + 1, line));
    }
    if (row.cells.size() <= std::max(columns.at(Field::partition), offset_column())) {
      refuse(line_name(row.line),
             fmt::format("{} has fewer columns than line {}", shown(absl::StrJoin(row.cells, ",")), line));
    }
    Values found;
    for (const auto& [field, column] : columns) {
      const std::string_view cell = column < row.cells.size() ? std::string_view(row.cells[column]) : "";
      if (field == Field::group && cell.empty()) refuse(line_name(row.line), "the group is missing");
      found[field] = field == Field::group ? cell_text(cell) : cell;
    }
    return found;
  }
};

// The separator that makes the most rows into offsets; failing that, into three cells.
struct Separator {
  char character = ',';
  std::pair<size_t, size_t> rows;

  static Separator of(std::string_view text) {
    if (text.size() > 4 && absl::EqualsIgnoreCase(std::string(text.substr(0, 4)), "sep=")) return {text[4]};
    Separator best;
    for (const char character : {',', ';', '\t'}) {
      Separator tried{character};
      try {
        read_csv(text.substr(0, separator_sample_size), character, [&](const CsvRow& row) {
          tried.rows.first += looks_like_offsets(row) || is_header(row) ? 1 : 0;
          tried.rows.second += count_filled(row) >= 3 ? 1 : 0;
        });
      } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): the rows before the fault count
      }
      if (tried.rows > best.rows) best = tried;
    }
    return best;
  }
};

void read_csv_offsets(std::string_view text, Collector& collector) {
  std::optional<Layout> layout;
  std::vector<CsvRow> above;  // whether these are titles depends on whether a header follows
  const auto add = [&](const CsvRow& row) {
    if (!layout) layout = Layout::of_first_row(row);
    collector.add(line_name(row.line), layout->values(row));
  };
  const auto start_without_header = [&] {
    for (const CsvRow& row : std::exchange(above, {})) {
      if (layout || could_be_mistyped_offsets(row)) add(row);
    }
  };
  read_csv(text, Separator::of(text).character, [&](const CsvRow& row) {
    if (is_comment(row)) return;
    if (is_header(row)) {
      above.clear();
      layout = Layout::of_header(row);
    } else if (layout || looks_like_offsets(row) || above.size() == max_title_rows) {
      start_without_header();
      add(row);
    } else {
      above.push_back(row);
    }
  });
  start_without_header();
}

// JSON

Values json_values(std::string_view place, const json::value& entry) {
  if (!entry.is_object())
    refuse(place, shown(json::serialize(entry)) + " is not an object with a topic, partition and offset");
  Values values;
  for (const auto& [key, value] : entry.get_object()) {
    const std::optional<Field> field = field_named(key);
    if (!field || value.is_null()) continue;
    if (value.is_structured() || value.is_bool() || value.is_double()) {
      const std::string text = value.is_double() ? fmt::format("{:#}", value.get_double()) : json::serialize(value);
      refuse(place, fmt::format("{} is {}, which is neither text nor plain digits", shown(key), shown(text)));
    }
    const std::string text = value.is_string() ? std::string(value.get_string()) : json::serialize(value);
    if (!values.try_emplace(*field, text).second) refuse(place, shown(key) + " means the same as another key");
  }
  return values;
}

void read_json_offsets(const json::value& document, Collector& collector) {
  const json::object* wrapper = document.if_object();
  const json::value* list = wrapper != nullptr ? wrapper->if_contains("offsets") : &document;
  if (list == nullptr || !list->is_array()) throw std::invalid_argument("the JSON has no list named \"offsets\"");
  const json::value* group = wrapper != nullptr ? wrapper->if_contains("group") : nullptr;
  if (group != nullptr && !group->is_string()) throw std::invalid_argument("the JSON's \"group\" is not text");
  size_t number = 0;
  for (const json::value& entry : list->get_array()) {
    const std::string place = fmt::format("entry {}", ++number);
    Values values = json_values(place, entry);
    if (group != nullptr) values.try_emplace(Field::group, group->get_string());
    collector.add(place, std::move(values));
  }
}

// Null if it is CSV, whose first group may begin with a bracket or a slash too.
std::optional<json::value> parse_json(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos || !std::string_view("{[/").contains(text[first])) return std::nullopt;
  json::parse_options lenient;
  lenient.allow_comments = true;
  lenient.allow_trailing_commas = true;
  json::parser parser({}, lenient);
  json::error_code error;
  const size_t read = parser.write(text, error);
  if (!error) return parser.release();
  if (Separator::of(text).rows.first > 0) return std::nullopt;
  refuse(line_name(1 + std::ranges::count(text.substr(0, read), '\n')),
         fmt::format("the JSON is malformed at {}: {}", shown(text.substr(read, 20)), error.message()));
}

// Windows PowerShell's ">" and Excel's "Unicode text" write UTF-16.
std::string from_utf16(std::string_view text) {
  std::string input(text);
  std::string output(input.size() * 2, '\0');
  char* from = input.data();
  char* to = output.data();
  size_t from_left = input.size();
  size_t to_left = output.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) != -1) {
    iconv(converter, &from, &from_left, &to, &to_left);
    iconv_close(converter);
  }
  if (from_left != 0) throw std::invalid_argument("the file's UTF-16 cannot be decoded; save it as UTF-8");
  output.resize(output.size() - to_left);
  return output;
}

}  // namespace

std::vector<OffsetRow> read_offsets_file(std::string_view text, const std::optional<std::string>& group) {
  if (text.size() > max_offsets_file_size)
    throw std::invalid_argument(fmt::format("the file is larger than {} MiB", max_offsets_file_size >> 20));
  std::string decoded;
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    decoded = from_utf16(text);
    text = decoded;
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.substr(0, 8).contains('\0'))
    throw std::invalid_argument("the file is not UTF-8 text; save it as CSV or JSON, in UTF-8");
  if (text.starts_with("```")) refuse("line 1", "remove the Markdown fence from around the offsets");

  Collector collector(group);
  if (const auto document = parse_json(text)) {
    read_json_offsets(*document, collector);
  } else {
    read_csv_offsets(text, collector);
  }
  return std::move(collector).finish();
}

std::string write_offsets_csv(const std::vector<OffsetRow>& rows, GroupColumn column) {
  std::string text;
  for (const OffsetRow& row : rows) {
    if (column == GroupColumn::with) text += text_cell(row.group) + ",";
    text += fmt::format("{},{},{}\n", row.topic, row.partition, row.offset);
  }
  return text;
}

}  // namespace dogear::admin
