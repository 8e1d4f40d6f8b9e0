#pragma once

#include "proxy/admin/routes/api.h"

namespace dogear::admin {

// The longest time that a caller may give, in milliseconds, so that no sum of times overflows.
constexpr int64_t longest_time_ms = int64_t{1} << 50;

constexpr int64_t max_int32 = std::numeric_limits<int32_t>::max();

// The fields of a JSON object that a caller has sent. Whatever is wrong with them is a Refusal that names the field.
class Fields {
 public:
  // An empty body is an empty object. A field that is not among `known` is refused, since it is likely misspelt.
  static Fields of_body(const Call& call, std::initializer_list<std::string_view> known);
  Fields(boost::json::value value, std::initializer_list<std::string_view> known);

  // Null counts as absent. text, number and list refuse an absent field; flag returns false.
  std::string text(std::string_view name) const;
  int64_t number(std::string_view name, int64_t lowest = std::numeric_limits<int64_t>::min(),
                 int64_t highest = std::numeric_limits<int64_t>::max()) const;
  const boost::json::array& list(std::string_view name) const;
  bool flag(std::string_view name) const;
  bool has(std::string_view name) const;
  const boost::json::object& all() const { return object_; }

 private:
  const boost::json::value& required(std::string_view name) const;

  boost::json::object object_;
};

// A list of objects with a `topic`, and with `partitions` unless all are meant.
groups::TopicChoice topics_in(const boost::json::array& list);

int64_t as_number(const boost::json::value& value, std::string_view name, int64_t lowest, int64_t highest);

}  // namespace dogear::admin
