#include "proxy/admin/files/tables.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/admin/files/offsets_readers.h"

namespace dogear::admin {

using namespace offsets_readers;

namespace {

using Words = std::vector<std::string_view>;  // parts of their line

// The bytes of the text's first character if it is a space, or else 0. Tables from web pages have no-break spaces.
size_t blank_size(std::string_view text) {
  if (text.starts_with("\xC2\xA0")) return 2;
  return !text.empty() && absl::ascii_isspace(text.front()) ? 1 : 0;
}

// Empty at the end of the line.
std::string_view take_word(std::string_view& line) {
  while (const size_t blank = blank_size(line)) line.remove_prefix(blank);
  size_t size = 0;
  while (size < line.size() && blank_size(line.substr(size)) == 0) ++size;
  const std::string_view word = line.substr(0, size);
  line.remove_prefix(size);
  return word;
}

void add_word(Words& words, std::string_view word, size_t line) {
  if (words.size() == max_csv_columns)
    refuse(line_name(line), fmt::format("it has more than {} columns", max_csv_columns));
  words.push_back(word);
}

Words words_in(std::string_view line, size_t number) {
  Words words;
  for (auto word = take_word(line); !word.empty(); word = take_word(line)) add_word(words, word, number);
  return words;
}

// Makes one cell of the first `count` words, with the spaces between them.
void join_first(Words& words, size_t count) {
  const auto rest = words.begin() + static_cast<ptrdiff_t>(count);
  words.front() = {words.front().begin(), std::prev(rest)->end()};
  words.erase(words.begin() + 1, rest);
}

// Kafka 3.9 prints a reset's header and all its rows on one line. False if this is no such line.
bool read_rows_in_one_line(std::string_view line, size_t number, const std::function<void(const CsvRow&)>& visit) {
  const CsvRow header{number, {"GROUP", "TOPIC", "PARTITION", "NEW-OFFSET"}};
  if (!std::ranges::all_of(header.cells, [&](const std::string& cell) { return take_word(line) == cell; }) ||
      std::ranges::none_of(line, absl::ascii_isdigit))
    return false;
  visit(header);
  Words words;
  for (auto word = take_word(line); !word.empty(); word = take_word(line)) {
    add_word(words, word, number);
    if (words.size() < 4 || !is_digits(word) || !is_digits(words[words.size() - 2])) continue;
    join_first(words, words.size() - 3);
    visit({number, {words.begin(), words.end()}});
    words.clear();
  }
  if (!words.empty()) visit({number, {words.begin(), words.end()}});
  return true;
}

// The sentences that kafka-consumer-groups prints between its tables.
bool is_remark(std::string_view line) {
  line = stripped(line);
  return line.starts_with("Consumer group '") || line.starts_with("Warning: Consumer group '");
}

struct TableHeader {
  size_t columns = 0;
  std::optional<size_t> topic_position;  // in characters, if the group comes first and the topic next
  size_t member_column = 0;              // the first of those whose text may have spaces, or else `columns`

  static std::optional<TableHeader> of(std::string_view line, const Words& words) {
    const auto has = [&](Field field) { return std::ranges::count(words, field, field_named) > 0; };
    if (std::ranges::any_of(words, is_digits) || !has(Field::topic) || !has(Field::partition)) return std::nullopt;
    TableHeader header{.columns = words.size(),
                       .member_column = static_cast<size_t>(std::ranges::find(words, "CONSUMER-ID") - words.begin())};
    if (field_named(words[0]) == Field::group && field_named(words[1]) == Field::topic)
      header.topic_position = protocol::java_length({line.begin(), words[1].begin()});
    return header;
  }

  // How many of a row's first words are its group id. The topic starts under its heading, unless the id is too long.
  size_t words_of_group(std::string_view line, const Words& words) const {
    if (!topic_position) return 1;
    const auto begins_row = [&](size_t at) {
      const auto is_number = [](std::string_view word) { return is_digits(word) || word == "-"; };
      return at > 0 && at + 2 < words.size() && is_number(words[at + 1]) && is_number(words[at + 2]);
    };
    const char* under_heading = line.data() + protocol::java_prefix(line, *topic_position).size();
    const size_t aligned = std::ranges::find(words, under_heading, &std::string_view::data) - words.begin();
    if (begins_row(aligned)) return aligned;
    for (size_t at = 1; at < words.size(); ++at) {
      if (begins_row(at)) return at;
    }
    return 1;
  }
};

}  // namespace

void read_table(std::string_view text, const std::function<void(const CsvRow&)>& visit) {
  std::optional<TableHeader> header;
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = take_line(text);
    if (read_rows_in_one_line(line, number, visit)) continue;
    Words words = words_in(line, number);
    if (words.empty() || words.front() == "#" || is_remark(line)) continue;
    if (const auto found = TableHeader::of(line, words)) {
      header = found;
    } else if (header) {
      join_first(words, header->words_of_group(line, words));
      // Extra words are dropped as parts of a member's or client's id. But a number in the member's column means that
      // an earlier one has a space in it, as in 1 234. That row keeps its extra words, so that it is refused.
      if (header->member_column < header->columns && words.size() > header->columns &&
          !is_digits(words[header->member_column]))
        words.resize(header->columns);
    }
    visit({number, {words.begin(), words.end()}});
  }
}

}  // namespace dogear::admin
