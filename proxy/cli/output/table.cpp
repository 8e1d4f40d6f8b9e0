#include "proxy/cli/output/table.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

namespace dogear::cli {

std::string shell_word(const std::string& text) {
  const auto plain = [](char c) { return absl::ascii_isalnum(c) || std::string_view("._-:/=,").contains(c); };
  if (!text.empty() && std::ranges::all_of(text, plain)) return text;
  if (printable(text) == text) return "'" + absl::StrReplaceAll(text, {{"'", R"('\'')"}}) + "'";
  std::string escaped;
  for (const char c : text) escaped += plain(c) ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<uint8_t>(c));
  return "$'" + escaped + "'";
}

void print_table(const std::vector<Row>& rows) {
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], protocol::java_length(printable(row[i])));
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) line += fmt::format("{:{}}  ", printable(row[i]), widths[i]);
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

}  // namespace dogear::cli
