#include "proxy/admin/offsets_file.h"

#include <iconv.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <stdexcept>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include "protocol/text.h"
#include "protocol/wire.h"
#include "proxy/admin/csv.h"
#include "proxy/admin/json_walk.h"

namespace dogear::admin {
namespace {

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
using Values = std::map<Field, std::string_view>;

std::optional<Field> field_named(std::string_view spelled) {
  using enum Field;
  static const std::map<std::string, Field> fields{{"group", group},           {"groupid", group},
                                                   {"groupname", group},       {"consumergroup", group},
                                                   {"consumergroupid", group}, {"topic", topic},
                                                   {"topicname", topic},       {"partition", partition},
                                                   {"partitionid", partition}, {"offset", offset},
                                                   {"currentoffset", offset},  {"committedoffset", offset},
                                                   {"newoffset", new_offset},  {"leaderepoch", leader_epoch},
                                                   {"metadata", metadata}};
  constexpr size_t longer_than_any = 20;
  std::string name;
  for (const char c : spelled) {
    if (absl::ascii_isalnum(c)) name += absl::ascii_tolower(c);
    if (name.size() == longer_than_any) break;
  }
  const auto found = fields.find(name);
  return found == fields.end() ? std::nullopt : std::optional(found->second);
}

std::string_view stripped(std::string_view text) {
  const absl::string_view rest = absl::StripAsciiWhitespace(absl::string_view(text.data(), text.size()));
  return {rest.data(), rest.size()};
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
class OffsetsFile::Collector {
 public:
  Collector(OffsetsFile& file, const std::optional<std::string>& group) : file_(file), wanted_(group) {}

  // For JSON, which may have a group of its own for the entries that name none.
  void expect_entries(std::optional<std::string> group) {
    file_.unit_ = "entry";
    files_group_ = std::move(group);
  }

  void add(size_t number, Values values) {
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
    row.topic = kept(name);
    row.metadata = kept(values[metadata]);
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

  const std::string* kept(std::string_view text) { return &*file_.texts_.insert(std::string(text)).first; }

  const std::string* if_wanted(std::string_view place, std::string_view id) {
    if (id.contains('\0')) refuse(place, fmt::format("the group {} has a zero byte", shown(id)));
    if (id.size() > protocol::max_string_size) refuse(place, "a group id has at most 32,767 bytes");
    if (!wanted_ || id == *wanted_) return kept(id);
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

namespace {

using Collector = OffsetsFile::Collector;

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
  constexpr size_t most_words = 5;  // which are the last ones
  std::deque<std::string_view> words;
  for (const std::string& cell : row.cells) {
    for (const absl::string_view word : absl::StrSplit(cell, absl::ByAnyChar(" \t,;|"), absl::SkipEmpty())) {
      words.emplace_back(word.data(), word.size());
      if (words.size() > most_words) words.pop_front();
    }
  }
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
    collector.add(row.line, layout->values(row));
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

using Kind = JsonItem::Kind;

// Where the offsets are. Of keys that are repeated the last counts, here and in an entry.
struct JsonOutline {
  std::optional<size_t> list;  // which item opens it, from 0
  std::optional<std::string> group;
  bool group_is_text = true;
};

// Null if it is CSV, whose first group may begin with a bracket or a slash too.
std::optional<JsonOutline> outline_json(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos || !std::string_view("{[/").contains(text[first])) return std::nullopt;
  JsonOutline outline;
  size_t count = 0;
  const std::optional<JsonFault> fault = walk_json(text, [&](const JsonItem& item) {
    const size_t index = count++;
    if (item.kind == Kind::end || item.depth > 1) return;
    if (item.depth == 0 || item.key == "offsets")
      outline.list = item.kind == Kind::array ? std::optional{index} : std::nullopt;
    if (item.key != "group") return;
    outline.group = item.text.substr(0, protocol::max_string_size + 1);
    outline.group_is_text = item.kind == Kind::string;
  });
  if (!fault) return outline;
  if (Separator::of(text).rows.first > 0) return std::nullopt;
  refuse(line_name(1 + std::ranges::count(text.substr(0, fault->position), '\n')),
         fmt::format("the JSON is malformed at {}: {}", shown(text.substr(fault->position, 20)), fault->cause));
}

// The keys of one entry that name a field.
class JsonEntry {
 public:
  explicit JsonEntry(size_t number) : number_(number) {}

  std::string place() const { return fmt::format("entry {}", number_); }

  void add(const JsonItem& item) {
    constexpr size_t most_keys = 100;
    const std::optional<Field> field = field_named(item.key);
    if (!field) return;
    std::erase_if(keys_, [&](const Key& one) { return one.name == item.key; });
    if (item.kind != Kind::null) keys_.push_back({std::string(item.key), *field, item.kind, std::string(item.text)});
    if (keys_.size() > most_keys) refuse_repeat(item.key);
  }

  void give_to(Collector& collector) const {
    Values values;
    for (const Key& key : keys_) {
      if (key.kind != Kind::string && key.kind != Kind::integer) {
        refuse(place(),
               fmt::format("{} is {}, which is neither text nor plain digits", shown(key.name), shown(key.text)));
      }
      if (!values.try_emplace(key.field, key.text).second) refuse_repeat(key.name);
    }
    collector.add(number_, std::move(values));
  }

 private:
  struct Key {
    std::string name;
    Field field;
    Kind kind;
    std::string text;
  };

  [[noreturn]] void refuse_repeat(std::string_view key) const {
    refuse(place(), shown(key) + " means the same as another key");
  }

  size_t number_;
  std::vector<Key> keys_;
};

void read_json_offsets(std::string_view text, const JsonOutline& outline, Collector& collector) {
  if (!outline.list) throw std::invalid_argument("the JSON has no list named \"offsets\"");
  if (!outline.group_is_text) throw std::invalid_argument("the JSON's \"group\" is not text");
  collector.expect_entries(outline.group);
  size_t count = 0;
  size_t entries = 0;
  std::optional<size_t> list_depth;  // while it is open
  JsonEntry entry(0);
  walk_json(text, [&](const JsonItem& item) {
    if (count++ == *outline.list) return void(list_depth = item.depth);
    if (!list_depth) return;
    const size_t depth = item.depth - *list_depth;
    if (depth == 0) list_depth.reset();
    if (depth == 2 && item.kind != Kind::end) entry.add(item);
    if (depth != 1) return;
    if (item.kind == Kind::end) return entry.give_to(collector);
    entry = JsonEntry(++entries);
    if (item.kind != Kind::object)
      refuse(entry.place(), shown(item.text) + " is not an object with a topic, partition and offset");
  });
}

// Windows PowerShell's ">" and Excel's "Unicode text" write UTF-16.
std::string from_utf16(std::string_view text) {
  std::string output(text.size() / 2 * 3, '\0');
  char* from = const_cast<char*>(text.data());  // NOLINT(cppcoreguidelines-pro-type-const-cast): iconv only reads it
  char* to = output.data();
  size_t from_left = text.size();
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

OffsetsFile::OffsetsFile(std::string_view text, const std::optional<std::string>& group) {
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

  Collector collector(*this, group);
  if (const auto outline = outline_json(text)) {
    read_json_offsets(text, *outline, collector);
  } else {
    read_csv_offsets(text, collector);
  }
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
