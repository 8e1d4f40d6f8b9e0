#include "proxy/admin/files/tables.h"

#include <algorithm>
#include <span>

#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/admin/files/offsets_readers.h"

namespace dogear::admin {

using namespace offsets_readers;

namespace {

using Words = std::vector<std::string_view>;  // parts of their line

Words words_in(std::string_view line, size_t number) {
  constexpr std::string_view blanks = " \t\r\n";
  Words words;
  for (size_t at = line.find_first_not_of(blanks); at < line.size(); at = line.find_first_not_of(blanks, at)) {
    if (words.size() == max_csv_columns)
      refuse(line_name(number), fmt::format("it has more than {} columns", max_csv_columns));
    words.push_back(line.substr(at, line.find_first_of(blanks, at) - at));
    at += words.back().size();
  }
  return words;
}

// What the tool says of each group, between the tables.
bool is_remark(std::string_view line) {
  line = stripped(line);
  return line.starts_with("Consumer group '") || line.starts_with("Warning: Consumer group '");
}

struct TableHeader {
  size_t columns = 0;
  std::optional<size_t> topic_position;  // in characters, if the group comes first and the topic next
  bool ends_with_text = false;

  static std::optional<TableHeader> of(std::string_view line, const Words& words) {
    const auto has = [&](Field field) { return std::ranges::count(words, field, field_named) > 0; };
    if (std::ranges::any_of(words, is_digits) || !has(Field::topic) || !has(Field::partition)) return std::nullopt;
    TableHeader header{.columns = words.size(), .ends_with_text = std::ranges::count(words, "CLIENT-ID") > 0};
    if (field_named(words[0]) == Field::group && field_named(words[1]) == Field::topic)
      header.topic_position = words[1].data() - line.data();
    return header;
  }

  // The topic stands under its heading, unless a long group id has pushed it on.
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
    Words words = words_in(line, number);
    if (words.empty() || words.front() == "#" || is_remark(line)) continue;
    if (const auto found = TableHeader::of(line, words)) {
      header = found;
    } else if (header) {
      const auto rest = words.begin() + static_cast<ptrdiff_t>(header->words_of_group(line, words));
      words.front() = {words.front().begin(), std::prev(rest)->end()};
      words.erase(words.begin() + 1, rest);
      if (header->ends_with_text) words.resize(std::min(words.size(), header->columns));
    }
    visit({number, {words.begin(), words.end()}});
  }
}

}  // namespace dogear::admin
