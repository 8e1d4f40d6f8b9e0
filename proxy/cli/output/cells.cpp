#include "proxy/cli/output/cells.h"

#include <boost/json/serialize.hpp>
#include <fmt/chrono.h>

#include "proxy/cli/output/table.h"
#include "proxy/config/time_text.h"

namespace dogear::cli {

using namespace config;
namespace json = boost::json;

std::string cell(const json::value& value) {
  if (value.is_null()) return "-";
  if (value.is_bool()) return value.get_bool() ? "yes" : "no";
  return value.is_string() ? std::string(value.get_string()) : json::serialize(value);
}

std::string time_cell(const json::value& milliseconds) {
  if (milliseconds.is_null()) return "-";
  return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(milliseconds.to_number<std::time_t>() / 1000));
}

std::string duration_cell(const json::value& milliseconds) {
  return milliseconds.is_null() ? "-" : rough_duration(Milliseconds(milliseconds.to_number<int64_t>()));
}

std::string retention_cell(const json::value& milliseconds) {
  return milliseconds.is_null() ? "forever" : exact_duration(Milliseconds(milliseconds.to_number<int64_t>()));
}

std::string grace_cell(const json::value& milliseconds) {
  return milliseconds == 0 ? "off" : exact_duration(Milliseconds(milliseconds.to_number<int64_t>()));
}

std::string word_or_time_cell(const json::value& setting) {
  return setting.is_number() ? time_cell(setting) : cell(setting);
}

bool is_set(const json::value& object, std::string_view flag) {
  const json::value* value = object.as_object().if_contains(flag);
  return value != nullptr && *value == true;
}

void show_result(const json::object& answer) {
  if (!answer.contains("result")) return;
  const std::string subject = answer.contains("group") ? printable(cell(answer.at("group"))) + ": " : "";
  fmt::print("{}{}\n", subject, printable(cell(answer.at("result"))));
}

}  // namespace dogear::cli
