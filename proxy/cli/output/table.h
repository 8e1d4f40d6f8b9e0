#pragma once

#include <string>
#include <vector>

#include "protocol/text.h"

namespace dogear::cli {

using Row = std::vector<std::string>;

// Prints aligned columns. A cell with anything that could drive a terminal or break a row is shown in quotes, escaped.
void print_table(const std::vector<Row>& rows);

using protocol::printable;

// For a command that can be pasted.
std::string shell_word(const std::string& text);

}  // namespace dogear::cli
