#include "proxy/admin/routes/policy_rows.h"

#include "proxy/admin/routes/body.h"

namespace dogear::admin {

namespace json = boost::json;
using groups::Policy;

namespace {

constexpr int64_t shortest_grace_ms = 1000;
constexpr int64_t longest_grace_ms = 3'600'000;

struct WordSetting {
  std::string_view name;
  groups::Policies::Setting setting;
  std::map<int64_t, std::string_view> words;
  std::string_view choices;
};

const std::vector<WordSetting>& word_settings() {
  static const std::vector<WordSetting> all{
      {"new_partitions",
       &Policy::new_partitions,
       {{Policy::off, "off"}, {Policy::earliest, "earliest"}},
       "earliest or off"},
      {"start",
       &Policy::start,
       {{Policy::off, "off"}, {Policy::earliest, "earliest"}, {Policy::latest, "latest"}},
       "earliest, latest, a time or off"},
      {"foreign_commits",
       &Policy::foreign_commits,
       {{Policy::off, "off"}, {Policy::record, "record"}, {Policy::ignore, "ignore"}},
       "record, ignore or off"},
  };
  return all;
}

int64_t value_in(const WordSetting& one, const json::value& given) {
  if (one.setting == &Policy::start && given.is_number()) return as_number(given, one.name, 1, longest_time_ms);
  for (const auto& [value, word] : one.words) {
    if (given.is_string() && std::string_view(given.get_string()) == word) return value;
  }
  throw Refusal(Refusal::invalid, std::string(one.name) + " must be " + std::string(one.choices));
}

}  // namespace

json::object policy_row(const Policy& policy) {
  json::object row{{"pattern", json_text(policy.pattern)}};
  if (policy.retention_ms)
    row["retention_ms"] = policy.retention_ms == Policy::for_ever ? json::value() : json::value(*policy.retention_ms);
  if (policy.calm_ms) row["calm_ms"] = *policy.calm_ms;
  for (const WordSetting& one : word_settings()) {
    if (const std::optional<int64_t>& value = policy.*one.setting)
      row[one.name] = one.words.contains(*value) ? json::value(one.words.at(*value)) : json::value(*value);
  }
  return row;
}

Policy policy_in(const json::object& row) {
  Policy policy{std::string(row.at("pattern").as_string())};
  const auto given = [&](std::string_view name) { return row.contains(name) && !row.at(name).is_null(); };
  if (row.contains("retention_ms"))
    policy.retention_ms = given("retention_ms")
                              ? as_number(row.at("retention_ms"), "retention_ms", 1000, longest_time_ms)
                              : Policy::for_ever;
  if (given("calm_ms")) policy.calm_ms = as_number(row.at("calm_ms"), "calm_ms", -longest_time_ms, longest_time_ms);
  if (policy.calm_ms.value_or(0) != 0 && (policy.calm_ms < shortest_grace_ms || policy.calm_ms > longest_grace_ms))
    throw Refusal(Refusal::invalid, "the grace time (calm_ms) must be from 1 s to 1 h, or 0 for none");
  for (const WordSetting& one : word_settings()) {
    if (given(one.name)) policy.*one.setting = value_in(one, row.at(one.name));
  }
  return policy;
}

}  // namespace dogear::admin
