// CSV as spreadsheets read and write it, on top of libcsv.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace dogear::admin {

constexpr size_t max_csv_columns = 16'384;  // as many as a spreadsheet has

struct CsvRow {
  size_t line = 0;                 // where it begins, from 1
  std::vector<std::string> cells;  // the last one is not empty
};

// Takes a line off the text, with its end, which is LF, CRLF or CR.
std::string_view take_line(std::string_view& text);

// Visits each row that has anything in it. Throws std::invalid_argument, naming the line and the cause.
void read_csv(std::string_view text, char separator, const std::function<void(const CsvRow&)>& visit);

// A cell that a spreadsheet shows as text. What it would run as a formula gets an apostrophe in front.
std::string text_cell(std::string_view text);

// The text of a cell that was read, without that apostrophe.
std::string_view cell_text(std::string_view cell);

}  // namespace dogear::admin
