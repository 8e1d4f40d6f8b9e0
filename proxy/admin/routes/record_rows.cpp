#include "proxy/admin/routes/record_rows.h"

#include <absl/strings/escaping.h>

#include "protocol/text.h"

namespace dogear::admin {

namespace json = boost::json;

namespace {

constexpr size_t shown_bytes = 256;
constexpr size_t shown_headers = 50;
constexpr size_t shown_at_each_end = 50;

// Bytes that are not text have their start in hex too, since JSON cannot hold them.
void add_bytes(json::object& row, const std::string& name, const std::optional<std::string>& bytes, size_t size) {
  for (const char* suffix : {"", "_hex", "_size"}) row[name + suffix] = nullptr;
  if (!bytes) return;
  const std::string_view start = protocol::utf8_prefix(*bytes, shown_bytes);
  row[name] = json_text(start);
  row[name + "_size"] = size;
  if (!protocol::is_utf8(start) || start.contains('\0') || start.size() + 3 < std::min(bytes->size(), shown_bytes))
    row[name + "_hex"] = absl::BytesToHexString(bytes->substr(0, shown_bytes));
}

}  // namespace

json::array record_rows(const std::vector<cluster::TopicRecord>& records, size_t skipped) {
  json::array rows;
  for (size_t index = 0; index < records.size(); ++index) {
    if (index >= shown_at_each_end && index + shown_at_each_end < records.size()) continue;
    const cluster::TopicRecord& record = records[index];
    json::object row{{"offset", record.offset},
                     {"time_ms", record.time_ms < 0 ? json::value() : json::value(record.time_ms)},
                     {"skipped", index < skipped}};
    add_bytes(row, "key", record.key, record.key ? record.key->size() : 0);
    add_bytes(row, "value", record.value, record.value_size);
    json::array headers;
    for (const auto& [key, value] : std::span(record.headers).first(std::min(record.headers.size(), shown_headers))) {
      json::object header{{"key", json_text(protocol::utf8_prefix(key, shown_bytes))}};
      add_bytes(header, "value", value, value ? value->size() : 0);
      headers.push_back(std::move(header));
    }
    row["headers"] = std::move(headers);
    rows.push_back(std::move(row));
  }
  return rows;
}

void remove_contents(json::array& rows) {
  for (json::value& one : rows) {
    json::object row{{"offset", one.at("offset")}, {"time_ms", one.at("time_ms")}, {"skipped", one.at("skipped")}};
    for (const char* name : {"key", "value"}) add_bytes(row, name, std::nullopt, 0);
    row["headers"] = json::array();
    one = std::move(row);
  }
}

}  // namespace dogear::admin
