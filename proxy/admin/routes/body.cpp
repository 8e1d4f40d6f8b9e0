#include "proxy/admin/routes/body.h"

#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include "protocol/text.h"

namespace dogear::admin {

namespace json = boost::json;

Fields Fields::of_body(const Call& call, std::initializer_list<std::string_view> known) {
  json::error_code error;
  json::value value = call.request.body.empty() ? json::object{} : json::parse(call.request.body, error);
  if (error) throw Refusal(Refusal::invalid, "the body is not JSON: " + error.message());
  return {std::move(value), known};
}

Fields::Fields(json::value value, std::initializer_list<std::string_view> known) {
  if (!value.is_object())
    throw Refusal(Refusal::invalid, fmt::format("expected a JSON object with {}", fmt::join(known, ", ")));
  object_ = std::move(value.get_object());
  for (const auto& field : object_) {
    if (std::ranges::find(known, std::string_view(field.key())) != known.end()) continue;
    throw Refusal(Refusal::invalid, fmt::format("there is no field {}; those here are {}",
                                                protocol::quoted(field.key()), fmt::join(known, ", ")));
  }
}

bool Fields::has(std::string_view name) const {
  const json::value* value = object_.if_contains(name);
  return value != nullptr && !value->is_null();
}

const json::value& Fields::required(std::string_view name) const {
  if (!has(name)) throw Refusal(Refusal::invalid, fmt::format("{} is missing", name));
  return object_.at(name);
}

std::string Fields::text(std::string_view name) const {
  const json::string* text = required(name).if_string();
  if (text == nullptr || text->size() > protocol::max_string_size)
    throw Refusal(Refusal::invalid, fmt::format("{} must be a string of at most 32,767 bytes", name));
  return std::string(*text);
}

int64_t Fields::number(std::string_view name, int64_t lowest, int64_t highest) const {
  return as_number(required(name), name, lowest, highest);
}

const json::array& Fields::list(std::string_view name) const {
  if (!required(name).is_array()) throw Refusal(Refusal::invalid, fmt::format("{} must be a list", name));
  return required(name).get_array();
}

bool Fields::flag(std::string_view name) const {
  if (has(name) && !required(name).is_bool())
    throw Refusal(Refusal::invalid, fmt::format("{} must be true or false", name));
  return has(name) && required(name).get_bool();
}

int64_t as_number(const json::value& value, std::string_view name, int64_t lowest, int64_t highest) {
  const int64_t* number = value.if_int64();
  if (number != nullptr && *number >= lowest && *number <= highest) return *number;
  const bool bounded = lowest != std::numeric_limits<int64_t>::min();
  throw Refusal(Refusal::invalid, fmt::format("{} must be a whole number{}", name,
                                              bounded ? fmt::format(" from {} to {}", lowest, highest) : ""));
}

groups::TopicChoice topics_in(const json::array& list) {
  groups::TopicChoice topics;
  std::set<std::string> whole;
  for (const json::value& value : list) {
    const Fields topic(value, {"topic", "partitions"});
    std::set<int32_t>& partitions = topics[topic.text("topic")];
    if (!topic.has("partitions")) {
      whole.insert(topic.text("topic"));
      continue;
    }
    if (topic.list("partitions").empty())
      throw Refusal(Refusal::invalid, "partitions is empty; leave it out for all of them");
    for (const json::value& one : topic.list("partitions"))
      partitions.insert(static_cast<int32_t>(as_number(one, "a partition", 0, max_int32)));
  }
  for (const std::string& topic : whole) topics[topic].clear();
  return topics;
}

}  // namespace dogear::admin
