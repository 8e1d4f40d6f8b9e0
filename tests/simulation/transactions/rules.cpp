#include "tests/simulation/transactions/rules.h"

#include <cstring>

#include "proxy/groups/mirror/mirror_rules.h"
#include "proxy/groups/offsets/offset_rules.h"
#include "proxy/groups/ownership/ownership.h"
#include "storage/records/key_value.h"

namespace dogear::testing {

using namespace groups;
using namespace protocol;
using namespace std::chrono_literals;

namespace {

const GroupId group_id{"group"};
const MemberId member_id{"member"};
const std::string topic = "topic";
const Uuid topic_id{{1}};
const Settings settings;

constexpr Timestamp first_start{24h * 20'000};
constexpr Instant now{1h};
constexpr Version transaction_version = 4;

TxnOffsetCommitRequest staging(int64_t producer, Handle number, Handle generation) {
  const Value value = Value::of_commit(number);
  TxnOffsetCommitRequest request{.group = group_id, .producer = producer, .producer_epoch = 0};
  request.topics = {{topic, topic_id, {{0, value.offset, -1, value.metadata}}}};
  if (generation != Rules::no_member) {
    request.generation = generation;
    request.member = member_id;
  }
  return request;
}

template <class Response>
Response undecided() {
  return {.topics = {{topic, topic_id, {{0}}}}};
}

Error error_of(const auto& response) { return response.topics.front().partitions.front().error; }

}  // namespace

bool Rules::KeyOrder::operator()(const Key& left, const Key& right) const {
  return std::memcmp(&left, &right, sizeof(Key)) < 0;
}

template <class Step>
Rules::Result Rules::run(const Key& key, Step action) {
  if (const auto known = results_.find(key); known != results_.end()) return known->second;

  Memory memory = states_[key[1]];
  Group group(group_id);
  for (const auto& [name, value] : memory.records) group.apply(storage::KeyValue{name, value});
  const storage::PartitionOffset offset{0, -1, memory.committed.offset, memory.committed.metadata};
  group.apply(storage::OffsetsCommitted{group_id.text, topic, topic_id, first_start, {}, {&offset, 1}});
  group.transactions.last_witness = std::max(group.transactions.last_witness, memory.last_witness);
  group.transactions.witnesses_in_flight = memory.witnesses;
  group.mirror.writing = memory.writing;
  if (memory.awaits_late_write) group.mirror.unconfirmed_write_until = now + 1s;

  Effects effects;
  StepContext step{now, first_start + 1s * memory.restarts, settings, effects};
  const Handle value = action(step, group);

  storage::Change::read(effects.change.bytes(), [&](const storage::Record& record) {
    if (const auto* committed = std::get_if<storage::OffsetsCommitted>(&record)) {
      memory.committed = {committed->partitions.back().offset, std::string(committed->partitions.back().metadata)};
    } else if (const auto& pair = std::get<storage::KeyValue>(record); pair.value) {
      memory.records[std::string(pair.key)] = *pair.value;
    } else {
      memory.records.erase(std::string(pair.key));
    }
  });
  memory.last_witness = group.transactions.last_witness;
  memory.witnesses = group.transactions.witnesses_in_flight;
  memory.writing = group.mirror.writing;
  memory.awaits_late_write = group.mirror.unconfirmed_write_until > now;
  return results_[key] = {states_(memory), value};
}

Offsets Rules::offsets_of(Handle handle) const {
  if (handle == 0) return {{topic, {}, {{.index = 0}}}};
  if (handle == unstable) return {{topic, {}, {{.index = 0, .error = Error::unstable_offset_commit}}}};
  return {{topic, {}, {{0, value(handle).offset, -1, value(handle).metadata}}}};
}

Handle Rules::adopt() {
  const storage::OwnershipRecord ownership{.local = true, .adopted = first_start};
  Memory memory{.committed = Value::of_commit(0)};
  memory.records[storage::encode_key<storage::OwnershipRecord>(group_id)] = storage::encode_value(ownership);
  return rebalance(states_(memory), 1);
}

Handle Rules::rebalance(Handle state, Handle generation) {
  const auto action = [&](StepContext& step, Group& group) {
    const storage::ClassicGroupRecord record{"other", generation, "any", member_id, first_start, {{.id = member_id}}};
    const std::string key = storage::encode_key<storage::ClassicGroupRecord>(group_id);
    const std::string value = storage::encode_value(record);
    group.write(step, storage::KeyValue{key, value});
    return Handle{};
  };
  return run({rebalances, state, generation}, action).state;
}

Handle Rules::commit(Handle state, Handle number, Handle generation) {
  const auto action = [&](StepContext& step, Group& group) {
    OffsetCommitRequest request{group_id, generation, member_id};
    request.topics = {{topic, topic_id, {{.offset = number, .metadata = Value::of_commit(number).metadata}}}};
    auto response = undecided<OffsetCommitResponse>();
    groups::commit(step, group, request, 9, response);
    invariant(error_of(response) == Error::none, "a current member may commit");
    return Handle{};
  };
  return run({commits, state, number, generation}, action).state;
}

Rules::Result Rules::begin_witness(Handle state, Handle producer, Handle number, Handle generation) {
  return run({begins, state, producer, number, generation}, [&](StepContext& step, Group& group) -> Handle {
    if (witness_precondition(step, group, /*just_resolved=*/true) != WitnessPrecondition::met) return 0;
    auto response = undecided<TxnOffsetCommitResponse>();
    const auto sent =
        groups::begin_witness(step, group, staging(producer, number, generation), transaction_version, response);
    if (!sent) return fenced;
    const auto& partition = sent->request.topics.front().partitions.front();
    return values_({partition.offset, *partition.metadata});
  });
}

Rules::Result Rules::mark_pending(Handle state, Handle witness, Handle generation) {
  return run({marks, state, witness, generation}, [&](StepContext& step, Group& group) -> Handle {
    std::string_view metadata = value(witness).metadata;
    const Witness sent = *Witness::unwrap(metadata);
    const auto request = staging(sent.producer, static_cast<Handle>(value(witness).offset), generation);
    auto response = undecided<TxnOffsetCommitResponse>();
    groups::mark_pending(step, group, request, transaction_version, sent.number, response);
    return error_of(response) == Error::none ? 0 : fenced;
  });
}

Handle Rules::end_witness(Handle state) {
  const auto action = [](StepContext&, Group& group) {
    groups::end_witness(group);
    return Handle{};
  };
  return run({ends, state}, action).state;
}

Handle Rules::pending_query(Handle state) {
  const auto action = [&](StepContext&, Group& group) -> Handle {
    const PendingQuery query = groups::pending_query(group);
    return query.empty() ? 0 : queries_(storage::encode_value(query.partitions.begin()->second));
  };
  return run({queries, state}, action).value;
}

Rules::Result Rules::resolve(Handle state, Handle query, Handle answer, Stability stability) {
  return run({resolves, state, query, answer, static_cast<Handle>(stability)}, [&](StepContext& step, Group& group) {
    PendingQuery asked{first_start};
    asked.partitions[{topic, 0}] = storage::decode_value<storage::PendingOffsetsRecord>(queries_[query]);
    return static_cast<Handle>(groups::resolve(step, group, asked, offsets_of(answer), stability));
  });
}

Handle Rules::fetch(Handle state, Stability stability) {
  const auto action = [&](StepContext&, Group& group) {
    const std::vector<int32_t> partitions{0};
    const auto found = groups::fetch(group, {topic, &topic_id, &partitions, stability == Stability::required});
    const auto& one = found.partitions.front();
    return one.error == Error::unstable_offset_commit ? unstable : values_({one.offset, *one.metadata});
  };
  return run({fetches, state, static_cast<Handle>(stability)}, action).value;
}

Rules::Result Rules::plan_mirror(Handle state, Handle upstream) {
  return run({plans, state, upstream}, [&](StepContext& step, Group& group) -> Handle {
    if (step.now < group.mirror.unconfirmed_write_until) return 0;
    const MirrorPlan plan = groups::plan_mirror(step, group, {offsets_of(upstream), {{topic, {topic_id}}}}, {});
    invariant(!plan.delete_group && plan.deletes.empty(), "nothing is deleted here, so nothing is on the cluster");
    if (!group.ownership.conflict.empty()) return conflict;
    if (plan.writes.empty()) return 0;
    const auto& one = plan.writes.front().partitions.front();
    return values_({one.offset, *one.metadata});
  });
}

Handle Rules::finish_mirror(Handle state, Handle written, Answer answer) {
  const auto action = [&](StepContext& step, Group& group) {
    MirrorOutcome outcome;
    if (answer == Answer::timeout) outcome.of_rest = MirrorFailure{Error::request_timed_out};
    groups::finish_mirror(step, group, {.writes = offsets_of(written), .rewrites_all = true}, outcome);
    return Handle{};
  };
  return run({finishes, state, written, static_cast<Handle>(answer)}, action).state;
}

Handle Rules::crash(Handle state) {
  if (const auto known = results_.find({crashes, state}); known != results_.end()) return known->second.state;
  const Memory& before = states_[state];
  const auto action = [](StepContext& step, Group& group) {
    resume_mirroring(step, group);
    return Handle{};
  };
  const Result after = run({resumes, states_({before.records, before.committed, before.restarts + 1})}, action);
  return (results_[{crashes, state}] = after).state;
}

Handle Rules::wait_out_late_writes(Handle state) {
  if (!states_[state].awaits_late_write) return state;
  const auto action = [](StepContext& step, Group& group) {
    group.mirror.unconfirmed_write_until = step.now;
    return Handle{};
  };
  return run({waits, state}, action).state;
}

}  // namespace dogear::testing
