// The API's values as people read them. Null is "-".
#pragma once

#include <string>
#include <string_view>

#include <boost/json/value.hpp>

namespace dogear::cli {

std::string cell(const boost::json::value& value);
std::string time_cell(const boost::json::value& milliseconds);  // to the second
std::string duration_cell(const boost::json::value& milliseconds);
std::string retention_cell(const boost::json::value& milliseconds);  // null is for ever
std::string grace_cell(const boost::json::value& milliseconds);
std::string word_or_time_cell(const boost::json::value& setting);

// Whether the field is true. An older server lacks some fields, and a newer one leaves some out when they are false.
bool is_set(const boost::json::value& object, std::string_view flag);

// Prints an answer's "result", after its group if it has one.
void show_result(const boost::json::object& answer);

}  // namespace dogear::cli
