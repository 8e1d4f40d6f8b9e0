// Reads offsets from a CSV file or a printed table. It skips titles, and detects the separator and the columns.
#include <algorithm>
#include <deque>
#include <stdexcept>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include "proxy/admin/files/csv.h"
#include "proxy/admin/files/offsets_readers.h"
#include "proxy/admin/files/tables.h"

namespace dogear::admin::offsets_readers {
namespace {

constexpr size_t max_title_rows = 100;
constexpr size_t separator_sample_size = size_t{256} << 10;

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
  constexpr size_t max_words = 5;  // only the last words are kept
  std::deque<std::string_view> words;
  for (const std::string& cell : row.cells) {
    for (const absl::string_view word : absl::StrSplit(cell, absl::ByAnyChar(" \t,;|"), absl::SkipEmpty())) {
      words.emplace_back(word.data(), word.size());
      if (words.size() > max_words) words.pop_front();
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
  bool has_header = false;

  static Layout of_header(const CsvRow& row) {
    Layout layout{.end = row.cells.size(), .line = row.line, .has_header = true};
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

void read_rows(std::string_view text, char separator, const std::function<void(const CsvRow&)>& visit) {
  separator == ' ' ? read_table(text, visit) : read_csv(text, separator, visit);
}

// The separator under which the most rows look like offsets. A tie goes to the one with more rows of three cells.
struct Separator {
  char character = ',';
  std::pair<size_t, size_t> rows;  // those two counts

  static Separator of(std::string_view text) {
    if (text.size() > 4 && absl::EqualsIgnoreCase(std::string(text.substr(0, 4)), "sep=")) return {text[4]};
    Separator best;
    for (const char character : {',', ';', '\t', ' '}) {
      Separator tried{character};
      try {
        read_rows(text.substr(0, separator_sample_size), character, [&](const CsvRow& row) {
          tried.rows.first += looks_like_offsets(row) || is_header(row) ? 1 : 0;
          tried.rows.second += count_filled(row) >= 3 ? 1 : 0;
        });
      } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): the rows before the error count
      }
      // Titles and cells have spaces too, so a space does not win a tie.
      if (character == ' ' ? tried.rows.first > best.rows.first : tried.rows > best.rows) best = tried;
    }
    return best;
  }
};

}  // namespace

bool looks_like_csv(std::string_view text) { return Separator::of(text).rows.first > 0; }

void read_csv_offsets(std::string_view text, RowSink& sink) {
  std::optional<Layout> layout;
  std::vector<CsvRow> above;  // whether these are titles depends on whether a header follows
  const auto add = [&](const CsvRow& row) {
    if (!layout) layout = Layout::of_first_row(row);
    const Values values = layout->values(row);
    // `kafka-consumer-groups --describe` has rows for partitions without an offset, and for members without a
    // partition.
    if (layout->has_header && !values.contains(Field::new_offset) && stripped(values.at(Field::offset)) == "-") return;
    sink.add(row.line, values);
  };
  const auto start_without_header = [&] {
    for (const CsvRow& row : std::exchange(above, {})) {
      if (layout || could_be_mistyped_offsets(row)) add(row);
    }
  };
  read_rows(text, Separator::of(text).character, [&](const CsvRow& row) {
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

}  // namespace dogear::admin::offsets_readers
