#pragma once

#include <string>
#include <vector>

namespace dogear::cli {

using Row = std::vector<std::string>;

// Prints aligned columns. A cell with anything that could drive a terminal or break a row is shown in quotes, escaped.
void print_table(const std::vector<Row>& rows);

std::string printable(std::string_view text);

}  // namespace dogear::cli
