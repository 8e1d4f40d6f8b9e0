#include "proxy/cli/output/table.h"

#include <algorithm>

#include <fmt/core.h>

#include "protocol/text.h"

namespace dogear::cli {

std::string printable(std::string_view text) {
  std::string unquoted(text);
  std::erase_if(unquoted, [](char c) { return c == '"' || c == '\\'; });
  const bool plain = protocol::quoted(unquoted).size() == unquoted.size() + 2;
  return plain ? std::string(text) : protocol::quoted(text);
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
