#include "proxy/admin/files/csv.h"

#include <csv.h>

#include <algorithm>
#include <stdexcept>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <fmt/core.h>

namespace dogear::admin {
namespace {

// libcsv's callbacks only collect, since no exception may pass through C.
struct Collected {
  CsvRow row;
  size_t columns = 0;
  bool ended = false;

  static void add_cell(void* data, size_t size, void* context) {
    auto& self = *static_cast<Collected*>(context);
    if (++self.columns > max_csv_columns || size == 0) return;
    self.row.cells.resize(self.columns);
    self.row.cells.back().assign(static_cast<const char*>(data), size);
  }

  static void end_row(int /*terminator*/, void* context) { static_cast<Collected*>(context)->ended = true; }
};

// True for the start of a formula. Also for a leading apostrophe, which cell_text would remove, and for blank text,
// which would be read back as a missing cell.
bool needs_apostrophe(std::string_view text) {
  const size_t first = text.find_first_not_of(' ');
  return first == std::string_view::npos || std::string_view("=+-@\t\r\n'").contains(text[first]);
}

}  // namespace

std::string_view take_line(std::string_view& text) {
  size_t size = std::min(text.find_first_of("\r\n"), text.size());
  size += text.substr(size).starts_with("\r\n") ? 2 : 1;
  const std::string_view line = text.substr(0, size);
  text.remove_prefix(line.size());
  return line;
}

void read_csv(std::string_view text, char separator, const std::function<void(const CsvRow&)>& visit) {
  csv_parser parser{};
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
  const absl::Cleanup free_parser = [&] { csv_free(&parser); };
  csv_set_delim(&parser, static_cast<unsigned char>(separator));
  csv_set_blk_size(&parser, size_t{64} << 10);  // its buffer grows by steps of this size

  Collected next{.row = {.line = 1}};
  const auto refuse = [&](std::string_view cause) {
    throw std::invalid_argument(fmt::format("line {}: {}", next.row.line, cause));
  };
  // One line at a time, since libcsv does not count them.
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = take_line(text);
    if (csv_parse(&parser, line.data(), line.size(), Collected::add_cell, Collected::end_row, &next) != line.size())
      refuse("a quote is out of place; a cell that has quotes must be in quotes itself, with its own doubled");
    if (text.empty() && csv_fini(&parser, Collected::add_cell, Collected::end_row, &next) != 0)
      refuse("a quote is opened and never closed");
    if (next.columns > max_csv_columns) refuse(fmt::format("it has more than {} columns", max_csv_columns));
    if (!next.ended) continue;
    if (!next.row.cells.empty()) visit(next.row);
    next = {.row = {.line = number + 1}};
  }
}

std::string text_cell(std::string_view text) {
  std::string cell = (needs_apostrophe(text) ? "'" : "") + std::string(text);
  const auto plain = [](char c) { return absl::ascii_isalnum(c) || c == '.' || c == '_' || c == '-'; };
  if (std::ranges::all_of(cell, plain)) return cell;
  std::string quoted(csv_write(nullptr, 0, cell.data(), cell.size()), '\0');
  csv_write(quoted.data(), quoted.size(), cell.data(), cell.size());
  return quoted;
}

std::string_view cell_text(std::string_view cell) {
  return cell.starts_with('\'') && needs_apostrophe(cell.substr(1)) ? cell.substr(1) : cell;
}

}  // namespace dogear::admin
