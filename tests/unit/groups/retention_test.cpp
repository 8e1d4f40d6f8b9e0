// Retention rules that differ between partitions of the log, and the size of an operator's change.
#include "proxy/groups/offsets/retention.h"

#include <doctest/doctest.h>

#include "proxy/groups/control/resets.h"
#include "storage/records/key_value.h"

namespace dogear::groups {
namespace {

using Rule = RetentionRules::Rule;
constexpr int64_t day = 86'400'000;

RetentionRules reconcile(const std::vector<RetentionRules>& all) { return RetentionRules::reconcile(all, {}); }

TEST_CASE("the highest version of the rules wins, even if it is a removal") {
  const RetentionRules before({{"a", Rule::for_ever}}, 1);
  const RetentionRules after({}, 2);
  CHECK(reconcile({before, after, before}) == after);
}

TEST_CASE("rules of one version that differ become whichever keep offsets longer") {
  const RetentionRules one({{"both", day}, {"kept", Rule::for_ever}, {"brief", day}, {"same", 1000}}, 0);
  const RetentionRules other({{"both", 2 * day}, {"long", 90 * day}, {"same", 1000}}, 0);
  const RetentionRules agreed({{"both", 2 * day}, {"kept", Rule::for_ever}, {"long", 90 * day}, {"same", 1000}}, 0);
  CHECK(reconcile({one, other}) == agreed);
  CHECK(reconcile({other, one}) == agreed);
  CHECK(reconcile({agreed, one}) == agreed);

  const RetentionRules all({{"*", Rule::for_ever}}, 0);
  CHECK(reconcile({all, RetentionRules({{"*", Rule::for_ever}, {"long", 90 * day}}, 0)}) == all);
}

TEST_CASE("a tie is left open while the brokers' retention is unknown") {
  const RetentionRules half_set({{"long", 90 * day}}, 0);
  const Settings unknown{.knows_offsets_retention = false};
  CHECK_THROWS(RetentionRules::reconcile({half_set, {}}, unknown));
  CHECK(RetentionRules::reconcile({half_set, half_set}, unknown) == half_set);
}

struct FirstReleasesRecord {
  static constexpr protocol::Format format = storage::RetentionRecord::format;

  std::vector<Rule> rules;

  static void fields(auto& wire, auto& self) { wire(self.rules); }
};

TEST_CASE("the first release reads rules with a version, and its own have version 0") {
  const std::vector<Rule> rules{{"a", day}};
  const std::string value = storage::encode_value(storage::RetentionRecord{rules, 5});
  CHECK(storage::decode_value<FirstReleasesRecord>(value).rules == rules);
  RetentionRules read;
  read.apply(value);
  CHECK(read == RetentionRules(rules, 5));
  read.apply(storage::encode_value(FirstReleasesRecord{rules}));
  CHECK(read == RetentionRules(rules, 0));
}

TEST_CASE("a change's size counts the group's id for each topic") {
  std::vector<PlannedChange> changes(3000);
  for (size_t i = 0; i < changes.size(); ++i) changes[i].request.topic = std::to_string(i);
  CHECK(edit_size(GroupId{"g"}, {}, changes) < max_edit_size);
  CHECK(edit_size(GroupId{std::string(32'767, 'g')}, {}, changes) > max_edit_size);
}

}  // namespace
}  // namespace dogear::groups
