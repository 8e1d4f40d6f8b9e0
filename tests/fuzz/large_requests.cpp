// The input chooses whole requests, at sizes up to the limits. They go through the rules and into a real log, which
// must give back the live state: first from its journal, and then from its compacted segments.
#include <unistd.h>

#include <filesystem>
#include <thread>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "proxy/groups/common/sizes.h"
#include "proxy/groups/membership/pause_and_fence.h"
#include "proxy/groups/steering/members.h"
#include "storage/local/local_log.h"
#include "storage/records/key_value.h"
#include "tests/fuzz/inventor.h"
#include "tests/fuzz/player.h"

namespace dogear::fuzz {
namespace {

using storage::LocalLog;

constexpr int max_steps = 24;

// No step on one group may come near what the log takes whole.
constexpr size_t max_change_bytes = size_t{256} << 20;

// Hashes of what must survive a restart, by name.
using State = std::map<std::string, size_t>;

State state_of(const Group& group, const Settings& settings) {
  State state;
  const auto add = [&](const char* name, const auto&... values) {
    for (const std::string& bytes : {encode(values, {.version = 5, .flexible = true})...})
      state[name] = state[name] * 31 + std::hash<std::string>{}(bytes);
  };
  add("ownership and control", group.ownership, group.control);
  for (const auto& [topic, offsets] : group.offsets.topics()) {
    add("topics", topic);
    for (const Offset& one : offsets) {
      invariant(is_utf8(one.metadata()), "metadata is text");
      add("offsets", one.partition, one.offset, one.leader_epoch, one.metadata(), one.commit_time, one.topic_id(),
          one.expire_time());
    }
  }
  for (const auto& [topic, copy] : group.upstream_copy.topics())
    add("copies", topic, std::vector(copy.begin(), copy.end()));
  for (const auto& [at, pending] : group.transactions.pending) add("pending offsets", at.first, at.second, pending);
  for (const auto& [number, entry] : group.history.entries()) add("history", number, BytesView{entry.value});
  add("timeline", group.timeline.finished());
  if (const ConsumerGroup* consumers = group.consumers()) {
    add("consumer group", consumers->describe(settings));
    for (const auto& [id, member] : consumers->members())
      add("consumers", member.about, record_of(member.target), record_of(member.assignment));
  }
  if (group.classic() != nullptr && group.classic()->state() == ClassicGroup::State::stable)
    add("classic group", group.classic()->generation(), group.classic()->describe());
  return state;
}

class Client {
 public:
  Client(Inventor& inventor, Player& player) : inventor_(inventor), player_(player) {}

  void step() {
    constexpr std::array steps{&Client::send<OffsetCommitRequest>,
                               &Client::send<TxnOffsetCommitRequest>,
                               &Client::send<OffsetDeleteRequest>,
                               &Client::send<OffsetFetchRequest>,
                               &Client::send<JoinGroupRequest>,
                               &Client::send<JoinGroupRequest>,
                               &Client::send<SyncGroupRequest>,
                               &Client::send<HeartbeatRequest>,
                               &Client::send<LeaveGroupRequest>,
                               &Client::send<ConsumerGroupHeartbeatRequest>,
                               &Client::send<ConsumerGroupHeartbeatRequest>,
                               &Client::send<DescribeGroupsRequest>,
                               &Client::send<DeleteGroupsRequest>,
                               &Client::operate};
    (this->*steps.at(inventor_.below(steps.size())))();
  }

 private:
  template <class Request>
  void send() {
    const Versions versions = api(Request::key).versions;
    const auto version = static_cast<Version>(versions.newest - inventor_.below(versions.newest - versions.oldest + 1));
    auto request = inventor_.invent<Request>(version);
    if (!inventor_.one_in(8)) player_.run([&](StepContext&, Group& group) { make_plausible(request, group); });

    // The player takes its wait and the state of the topics from the correlation id.
    const RequestHead head{Request::key, version, static_cast<int32_t>(inventor_.below(5) | inventor_.below(16) << 6)};
    Buffer frame;
    const size_t start = begin_request(frame, head, inventor_.invent<std::string>());
    Writer(frame, head.format())(request);
    end_frame(frame, start);
    player_.play(frame.view());
  }

  void operate() {
    const size_t choice = inventor_.below(4);
    if (choice == 0) return player_.wait(std::chrono::days{inventor_.below(9)});
    player_.run([&](StepContext& step, Group& group) {
      if (!group.membership) return;
      if (choice == 1) remove_and_fence_all(step, group, "a reset");
      if (choice == 2) expire_now(step, group);
      if (choice == 3 && obstacle_to_steering(group).empty()) set_paused(step, group, !group.control.paused);
    });
  }

  // Random fields would seldom get a request past its first check.
  template <class Request>
  void make_plausible(Request& request, const Group& group) {
    const std::vector<MemberAssignment> members =
        group.membership ? group.membership->assignments() : std::vector<MemberAssignment>{};
    const size_t choice = inventor_.below(members.size() + 1);
    const MemberAssignment* member = choice < members.size() ? &members[choice] : nullptr;
    const ConsumerMember* consumer =
        member != nullptr && group.consumers() != nullptr ? group.consumers()->find(member->member.id) : nullptr;
    [[maybe_unused]] int32_t epoch = member != nullptr ? group.membership->epoch() : -1;
    if (consumer != nullptr) epoch = consumer->assignment.epoch;

    if constexpr (requires { request.instance; }) {
      if (member != nullptr) request.instance = member->instance;
      if (member != nullptr || !std::same_as<Request, ConsumerGroupHeartbeatRequest>)
        request.member = member != nullptr ? member->member.id : MemberId{};
    }
    if constexpr (requires { request.generation; }) request.generation = epoch;
    if constexpr (std::same_as<Request, JoinGroupRequest>) subscribe(request);
    if constexpr (std::same_as<Request, SyncGroupRequest>) assign(request, members);
    if constexpr (std::same_as<Request, LeaveGroupRequest>) {
      if (member != nullptr) request.members.assign(1, {member->member.id, member->instance});
    }
    if constexpr (std::same_as<Request, ConsumerGroupHeartbeatRequest>) {
      request.member_epoch =
          member != nullptr && inventor_.one_in(4) ? -1 - int{inventor_.one_in(2)} : std::max(epoch, 0);
      request.assignor.reset();
      request.owned.emplace();
    }
  }

  void subscribe(JoinGroupRequest& request) {
    request.protocol_type = consumer_protocol_type;
    const Bytes subscription{encode(inventor_.invent<ConsumerSubscription>(), {})};
    request.protocols.insert(request.protocols.begin(), {"range", subscription});
  }

  void assign(SyncGroupRequest& request, const std::vector<MemberAssignment>& members) {
    request.protocol_type.reset();
    request.protocol.reset();
    for (const MemberAssignment& one : members)
      request.assignments.push_back({one.member.id, {encode(inventor_.invent<ConsumerAssignment>(), {})}});
  }

  Inventor& inventor_;
  Player& player_;
};

storage::LocalLogOptions log_options() {
  return {.directory = std::filesystem::temp_directory_path() / fmt::format("dogear-fuzz-{}", getpid()),
          .partitions = 1,
          .reserve_bytes = 0,
          .first_journal_bytes = 64 * kibibyte,
          .journal_bytes = 64 * kibibyte,
          .block_bytes = 512};
}

void check_size(const storage::Change& change, const Settings& settings) {
  invariant(change.bytes().size() <= max_change_bytes, "a step's change is bounded");
  storage::Change commits;
  storage::Change::read(change.bytes(), [&](const storage::Record& record) {
    if (std::holds_alternative<storage::OffsetsCommitted>(record)) commits.add(record);
  });
  invariant(commits.bytes().size() <= settings.max_message_bytes.value_or(max_batch_bytes),
            "a commit stores no more than Kafka would");
}

State play(FuzzedDataProvider& choices, Inventor& inventor, const GroupId& id, const Settings& settings) {
  const auto log = LocalLog::open(log_options(), [](int32_t, const storage::Record&) {});
  log->bind_cluster("cluster");
  storage::Sequence last = 0;
  Player player(id, settings, Player::Ids::as_given, [&](const storage::Change& change) {
    check_size(change, settings);
    last = log->append(0, change);
  });
  Client client(inventor, player);
  for (int step = 0; step < max_steps && choices.remaining_bytes() > 0; ++step) client.step();
  while (log->status(last) == storage::Log::WriteStatus::pending)
    std::this_thread::sleep_for(std::chrono::microseconds{100});

  State live;
  player.run([&](StepContext&, Group& group) {
    live = state_of(group, settings);
    // During a rebalance the log has an earlier generation.
    if (group.classic() != nullptr && !group.membership->empty()) live.try_emplace("classic group", 0);
  });
  return live;
}

// Leaves the log compacted.
void check_replay(const State& live, const GroupId& id, const Settings& settings) {
  PartitionGroups coordinator;
  LocalLog::open(log_options(), [&](int32_t, const storage::Record& record) { coordinator.replay(record); })->close();
  State replayed = coordinator.with(id, [&](Group& group) {
    if (group.consumers() != nullptr) group.consumers()->hold(group.withholds_partitions());
    return state_of(group, settings);
  });
  if (const auto found = live.find("classic group"); found != live.end() && found->second == 0)
    replayed[found->first] = 0;
  for (const auto& [name, hash] : live) {
    if (!replayed.contains(name) || replayed.at(name) != hash) fmt::print(stderr, "replay differs in: {}\n", name);
  }
  invariant(replayed == live, "replay gives the live state");
}

}  // namespace
}  // namespace dogear::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace dogear::fuzz;
  spdlog::set_level(spdlog::level::off);
  FuzzedDataProvider choices(data, size);
  Inventor inventor(choices);
  const dogear::GroupId id{std::string(std::array<size_t, 3>{1, 10'000, max_string_size}.at(inventor.below(3)), 'g')};
  Settings settings{.min_session_timeout = {}, .initial_rebalance_delay = {}};
  if (inventor.one_in(2)) settings.max_message_bytes = 1'048'588;
  if (inventor.one_in(2)) settings.max_metadata_length = max_string_size;

  const State live = play(choices, inventor, id, settings);
  check_replay(live, id, settings);
  check_replay(live, id, settings);
  std::filesystem::remove_all(log_options().directory);
  return 0;
}
