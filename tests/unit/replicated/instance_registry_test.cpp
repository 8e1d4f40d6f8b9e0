#include "storage/replicated/instance_registry.h"

#include <algorithm>
#include <deque>
#include <set>

#include <doctest/doctest.h>

namespace dogear::testing {

using namespace std::chrono_literals;
using namespace storage::replicated;

namespace {

constexpr int32_t partition_count = 50;
using Counts = std::multiset<size_t>;

struct Member {
  InstanceRegistry registry;
  std::string address;
  bool running = true;
  bool killed = false;
  int64_t position = 0;
  std::set<int32_t> owned;
  int takes = 0;
  bool loads = true;
  std::set<std::string> unreachable;
};

// Each round, all write before any reads, which makes their decisions collide as much as they can.
struct Fleet {
  Member& add(const std::string& address) {
    const uint64_t id = instance_id(level, (members.size() + 1) * 7 % 11);
    Member& member = members.emplace_back(InstanceRegistry(id, address, Role::joining, partition_count, {}), address);
    member.registry.expect_contacts();
    return member;
  }

  void ping(Member& from, Member& to) const {
    if (to.killed) from.registry.note({Contact::Kind::refused, to.address}, now);
    if (!to.running || from.unreachable.contains(to.address)) return;
    from.registry.note({Contact::Kind::answered, to.address}, now);
    to.registry.note({Contact::Kind::called, from.address}, now);
  }

  void pass(Millis time) {
    for (const BootInstant end = now + time; now < end; now += 20ms) {
      for (Member& member : members) {
        if (member.running) write(member);
      }
      for (Member& member : members) {
        if (!member.running) continue;
        read(member);
        for (Member& other : members) ping(member, other);
      }
    }
  }

  void write(Member& member) {
    member.registry.tick(now);
    const TopicActions actions = member.registry.actions();
    for (const auto& one : actions.writes) {
      log.push_back(one.bytes);
      member.registry.delivered(std::ssize(log) - 1);
    }
    start = std::max(start, actions.trim_before.value_or(0));
  }

  void read(Member& member) const {
    for (member.position = std::max(member.position, start); member.position < std::ssize(log); ++member.position) {
      member.registry.fetched(member.position, log[member.position], now);
    }
    for (int32_t partition = 0; partition < partition_count; ++partition) {
      const InstanceRegistry::DesiredState desired = member.registry.desired(partition);
      member.registry.set_loaded(partition, member.loads && desired == InstanceRegistry::DesiredState::prepare);
      if (desired == InstanceRegistry::DesiredState::own && member.owned.insert(partition).second) {
        member.registry.set_serving(partition, true);
        ++member.takes;
      } else if (desired == InstanceRegistry::DesiredState::give_up) {
        member.owned.erase(partition);
        member.registry.released(partition);
      }
    }
  }

  // Of the running members, which must own every partition once.
  Counts counts() const {
    Counts counts;
    std::multiset<int32_t> all;
    for (const Member& member : members) {
      if (!member.running) continue;
      counts.insert(member.owned.size());
      all.insert(member.owned.begin(), member.owned.end());
    }
    CHECK(all.size() == partition_count);
    CHECK(std::ranges::adjacent_find(all) == all.end());
    return counts;
  }

  int level = handover_level;
  BootInstant now{1s};
  std::vector<std::string> log;
  int64_t start = 0;
  std::deque<Member> members;
};

struct Three : Fleet {
  Three() {
    pass(400ms);
    REQUIRE(counts() == Counts{16, 17, 17});
  }

  int takes() const { return ada.takes + bob.takes + cyd.takes; }

  Member& ada = add("ada");
  Member& bob = add("bob");
  Member& cyd = add("cyd");
};

}  // namespace

TEST_CASE_FIXTURE(Three, "instances that start together take each partition once, and know each other's") {
  CHECK(takes() == partition_count);
  const auto servers = ada.registry.servers();
  for (const int32_t partition : bob.owned) CHECK(servers[partition]->presence.address == "bob");
  for (const int32_t partition : ada.owned) CHECK(servers[partition] == nullptr);
}

TEST_CASE_FIXTURE(Three, "only a newcomer's share moves") {
  const Member& dan = add("dan");
  pass(400ms);
  CHECK(counts() == Counts{12, 12, 13, 13});
  CHECK(takes() == partition_count);
  CHECK(dan.takes == 12);
}

TEST_CASE_FIXTURE(Three, "a leaving instance's partitions move at once") {
  cyd.registry.become(Role::leaving);
  pass(200ms);
  CHECK(counts() == Counts{0, 25, 25});
}

TEST_CASE_FIXTURE(Three, "a leaving instance serves on while its successors load, but not for ever") {
  ada.loads = bob.loads = false;
  cyd.registry.become(Role::leaving);
  pass(9s);
  CHECK(counts() == Counts{16, 17, 17});
  pass(2s);
  CHECK(counts() == Counts{0, 25, 25});
}

TEST_CASE_FIXTURE(Three, "beside the first release, owners let go unasked") {
  level = 1;
  Member& old = add("old");
  old.loads = ada.loads = bob.loads = false;
  pass(400ms);
  CHECK(counts() == Counts{12, 12, 13, 13});
  cyd.registry.become(Role::leaving);
  pass(200ms);
  CHECK(counts() == Counts{0, 16, 17, 17});
}

TEST_CASE_FIXTURE(Three, "a killed instance's partitions go within a second to those that stood by for them") {
  std::map<int32_t, const Member*> standbys;
  for (const int32_t partition : cyd.owned) {
    const auto stands_by = [&](const Member& one) {
      return one.registry.desired(partition) == InstanceRegistry::DesiredState::stand_by;
    };
    REQUIRE(stands_by(ada) != stands_by(bob));
    standbys[partition] = stands_by(ada) ? &ada : &bob;
  }
  cyd.running = false;
  cyd.killed = true;
  pass(900ms);
  for (const auto& [partition, standby] : standbys) CHECK(standby->owned.contains(partition));
}

TEST_CASE_FIXTURE(Three, "whichever links break, the members that are left reach each other, and all return") {
  for (int broken = 1; broken < 64; ++broken) {
    CAPTURE(broken);
    for (int link = 0; link < 6; ++link) {
      if ((broken >> link & 1) != 0)
        members[link / 2].unreachable.insert(members[(link / 2 + 1 + link % 2) % 3].address);
    }
    pass(5s);
    counts();
    for (const Member& one : members) {
      for (const Member& other : members)
        CHECK((one.owned.empty() || other.owned.empty() || !one.unreachable.contains(other.address)));
      CHECK(one.owned.empty() == (one.registry.out_of_reach(now) != nullptr));
    }
    for (Member& member : members) member.unreachable.clear();
    pass(2s);
    CHECK(counts() == Counts{16, 17, 17});
  }
}

TEST_CASE_FIXTURE(Three, "a newcomer that cannot reach the others takes nothing from them") {
  Member& newcomer = add("abe");
  newcomer.unreachable = {"bob"};
  pass(10s);
  CHECK(takes() == partition_count);
  CHECK(newcomer.takes == 0);
}

TEST_CASE_FIXTURE(Three, "a frozen instance is replaced after the silence, and gets a share again when it wakes") {
  cyd.running = false;
  pass(1900ms);
  CHECK(takes() == partition_count);
  pass(800ms);
  CHECK(counts() == Counts{25, 25});
  cyd.running = true;
  pass(1s);
  CHECK(counts() == Counts{16, 17, 17});
}

TEST_CASE_FIXTURE(Three, "an outage of the presence partition moves nothing, though one instance is back first") {
  now += 60s;
  bob.running = cyd.running = false;
  pass(6s);
  bob.running = cyd.running = true;
  pass(5s);
  CHECK(takes() == partition_count);
}

TEST_CASE_FIXTURE(Fleet, "a restarted instance does not wait for its predecessor's silence") {
  Member& first = add("ada");
  pass(200ms);
  first.running = false;
  add("ada");
  pass(200ms);
  CHECK(counts() == Counts{50});
}

TEST_CASE_FIXTURE(Fleet, "an instance claims nothing on the strength of an old presence") {
  Member& ada = add("ada");
  write(ada);
  now += 10s;
  read(ada);
  write(ada);
  CHECK(std::get<Presence>(decode(log.back())).claims.empty());
}

TEST_CASE_FIXTURE(Three, "presence records are trimmed, also after the instance that did it has died") {
  bob.running = false;
  pass(70s);
  CHECK(start > 0);
  CHECK(std::ssize(log) - start < 130);
}

TEST_CASE_FIXTURE(Three, "an instance stops at a presence of a newer release") {
  log.emplace_back("\x02\x04");
  pass(20ms);
  CHECK(ada.registry.failure().contains("format version 2"));
}

}  // namespace dogear::testing
