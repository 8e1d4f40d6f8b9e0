// Policies that differ between partitions of the log, and the size of an operator's change.
#include "proxy/groups/policy/policies.h"

#include <doctest/doctest.h>

#include "proxy/groups/control/resets.h"
#include "storage/records/key_value.h"

namespace dogear::groups {
namespace {

using Rule = storage::PoliciesRecord::RetentionRule;
constexpr int64_t day = 86'400'000;

Policies reconcile(const std::vector<Policies>& all) { return Policies::reconcile(all, {}); }

TEST_CASE("the highest version of the rules wins, even if it is a removal") {
  const Policies before({{"a", Policy::for_ever}}, 1);
  const Policies after({}, 2);
  CHECK(reconcile({before, after, before}) == after);
}

TEST_CASE("rules of one version that differ become whichever keep offsets longer") {
  const Policies one({{"both", day}, {"kept", Policy::for_ever}, {"brief", day}, {"same", 1000}}, 0);
  const Policies other({{"both", 2 * day}, {"long", 90 * day}, {"same", 1000}}, 0);
  const Policies agreed({{"both", 2 * day}, {"kept", Policy::for_ever}, {"long", 90 * day}, {"same", 1000}}, 0);
  CHECK(reconcile({one, other}) == agreed);
  CHECK(reconcile({other, one}) == agreed);
  CHECK(reconcile({agreed, one}) == agreed);

  const Policies all({{"*", Policy::for_ever}}, 0);
  CHECK(reconcile({all, Policies({{"*", Policy::for_ever}, {"long", 90 * day}}, 0)}) == all);
}

TEST_CASE("a tie is left open while the brokers' retention is unknown") {
  const Policies half_set({{"long", 90 * day}}, 0);
  const Settings unknown{.knows_offsets_retention = false};
  CHECK_THROWS(Policies::reconcile({half_set, {}}, unknown));
  CHECK(Policies::reconcile({half_set, half_set}, unknown) == half_set);
}

TEST_CASE("each setting comes from the most exact policy that has it") {
  const Policies policies(
      {{"*", day, 30'000}, {"batch-*", {}, 0}, {"batch-1", Policy::for_ever}, {"batch-?*", 2 * day}}, 1);
  CHECK(policies.grace_of(GroupId{"web"}).count() == 30'000);
  CHECK(policies.grace_of(GroupId{"batch-1"}).count() == 0);
  CHECK(policies.retention_of(GroupId{"batch-1"}, {}).time == std::nullopt);
  CHECK(policies.retention_of(GroupId{"batch-2"}, {}).time == std::chrono::days{2});
}

struct FirstReleasesRecord {
  static constexpr protocol::Format format = storage::PoliciesRecord::format;

  std::vector<Rule> rules;

  static void fields(auto& wire, auto& self) { wire(self.rules); }
};

TEST_CASE("the first release reads rules with a version, and its own have version 0") {
  const std::vector<Rule> rules{{"a", day}};
  const std::string value = storage::encode_value(storage::PoliciesRecord{rules, 5});
  CHECK(storage::decode_value<FirstReleasesRecord>(value).rules == rules);
  Policies read;
  read.apply(value);
  CHECK(read == Policies({{"a", day}}, 5));
  read.apply(storage::encode_value(FirstReleasesRecord{rules}));
  CHECK(read == Policies({{"a", day}}, 0));
}

TEST_CASE("the first release reads the retention of policies that have other settings too") {
  const Settings settings;
  Effects effects;
  StepContext step{.settings = settings, .effects = effects};
  const Policies written({{"a", day, 1000}, {"b", {}, 1000}}, 5);
  written.write(step);
  Policies read;
  storage::Change::read(effects.change.bytes(), [&](const storage::Record& record) {
    const std::string_view value = *std::get<storage::KeyValue>(record).value;
    CHECK(storage::decode_value<FirstReleasesRecord>(value).rules == std::vector<Rule>{{"a", day}});
    read.apply(value);
  });
  CHECK(read == written);
}

TEST_CASE("a change's size counts the group's id for each topic") {
  std::vector<PlannedChange> changes(3000);
  for (size_t i = 0; i < changes.size(); ++i) changes[i].request.topic = std::to_string(i);
  CHECK(edit_size(GroupId{"g"}, {}, changes) < max_edit_size);
  CHECK(edit_size(GroupId{std::string(32'767, 'g')}, {}, changes) > max_edit_size);
}

}  // namespace
}  // namespace dogear::groups
