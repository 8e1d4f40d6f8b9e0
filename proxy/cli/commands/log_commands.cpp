#include "proxy/cli/commands/log_commands.h"

#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/admin/routes/api.h"
#include "proxy/admin/routes/audit_rows.h"
#include "proxy/admin/routes/policy_rows.h"
#include "storage/local/inspect.h"
#include "storage/local/repair.h"
#include "storage/records/record_types.h"

namespace dogear::cli {

namespace json = boost::json;
using admin::json_number;
using admin::json_text;
using namespace storage;

namespace {

json::value topic_id(const Uuid& id) { return json_text(protocol::to_base64(id)); }

void print(const LogFlags& flags, const json::object& line) {
  if (flags.json) return fmt::print("{}\n", json::serialize(line));
  std::string words;
  for (const auto& [name, value] : line) {
    const std::string shown = value.is_string() ? protocol::quoted(value.get_string()) : json::serialize(value);
    words += fmt::format("{}{}={}", words.empty() ? "" : " ", std::string_view(name), shown);
  }
  fmt::print("{}\n", words);
}

// `fields` has an overload for each type of stored record and of key, which `describe` chooses from.
json::object fields(const ClassicGroupRecord& record) {
  json::array members;
  for (const auto& member : record.members) members.push_back(json_text(member.id.text));
  return {{"protocol_type", json_text(record.protocol_type)},
          {"generation", record.generation},
          {"protocol", json_text(record.protocol.value_or(""))},
          {"state_time_ms", json_number(record.state_time)},
          {"members", members}};
}

json::object fields(const RestartedMemberRecord& record) { return {{"member", json_text(record.id.text)}}; }

json::object fields(const OwnershipRecord& record) {
  return {{"local", record.local},
          {"pinned", record.pinned_upstream},
          {"deleted", record.deleted_here},
          {"adopted_ms", json_number(record.adopted)},
          {"conflict", json_text(record.conflict)}};
}

json::object fields(const UpstreamCopyRecord& record) {
  json::array partitions;
  for (const auto& one : record.partitions) {
    partitions.push_back(
        json::object{{"partition", one.index}, {"seen", one.seen}, {"sent", one.sent}, {"removed", one.removed}});
  }
  return {{"partitions", partitions}};
}

json::object fields(const AdoptionsStoppedRecord& record) { return {{"since_ms", json_number(record.since)}}; }

json::object fields(const PendingOffsetsRecord& record) {
  json::array candidates;
  for (const auto& one : record.offsets) {
    candidates.push_back(
        json::object{{"offset", one.offset}, {"producer", one.producer}, {"superseded", one.superseded}});
  }
  return {{"candidates", candidates}};
}

json::array texts(const std::vector<std::string>& names) {
  json::array list;
  for (const std::string& name : names) list.push_back(json_text(name));
  return list;
}

json::array partitions(const std::vector<StoredPartitions>& topics) {
  json::array list;
  for (const auto& one : topics) {
    list.push_back(json::object{{"topic_id", topic_id(one.topic)},
                                {"partitions", json::array(one.partitions.begin(), one.partitions.end())}});
  }
  return list;
}

json::object fields(const GroupEpochRecord& record) { return {{"epoch", record.epoch}}; }
json::object fields(const TargetEpochRecord& record) { return {{"epoch", record.epoch}}; }
json::object fields(const TargetAssignmentRecord& record) { return {{"target", partitions(record.topics)}}; }
json::object fields(const ResolvedRegexRecord& record) { return {{"topics", texts(record.topics)}}; }
json::object fields(const GroupTopicRecord& record) {
  return {{"topic_id", topic_id(record.id)}, {"partitions", record.partitions}};
}

json::object fields(const ConsumerMemberRecord& record) {
  return {{"client_id", json_text(record.client_id)},
          {"topics", texts(record.topics)},
          {"regex", json_text(record.regex.value_or(""))},
          {"classic", record.classic() != nullptr}};
}

json::object fields(const CurrentAssignmentRecord& record) {
  return {
      {"epoch", record.epoch}, {"assigned", partitions(record.assigned)}, {"revoking", partitions(record.revoking)}};
}

json::object fields(const HistoryRecord& record) {
  json::array offsets;
  for (const auto& topic : record.topics) {
    for (const auto& one : topic.positions())
      offsets.push_back(json::array{json_text(topic.name), one.partition, one.offset});
  }
  return {{"kind", name_of(record.head.kind())},
          {"time_ms", json_number(record.head.time)},
          {"by", json_text(record.by)},
          {"note", record.note ? json::value(json_text(*record.note)) : json::value()},
          {"offsets", offsets}};
}

json::object fields(const RebalanceRecord& record) {
  return {{"began_ms", json_number(record.began)},
          {"ended_ms", json_number(record.ended)},
          {"cause", json_text(record.cause)}};
}

json::object fields(const ControlRecord& record) {
  return {{"paused", record.paused}, {"fenced", record.fenced.size()}};
}

json::object fields(const PoliciesRecord& record) {
  json::array rules;
  for (const auto& rule : record.rules)
    rules.push_back(json::object{{"pattern", json_text(rule.pattern)}, {"retention_ms", rule.milliseconds}});
  if (!record.policies) return {{"rules", rules}};
  json::array policies;
  std::ranges::transform(*record.policies, std::back_inserter(policies), admin::policy_row);
  return {{"rules", rules}, {"policies", policies}};
}

json::array partitions(const std::vector<protocol::NamedPartitions>& topics) {
  json::array list;
  for (const auto& one : topics) {
    list.push_back(json::object{{"topic", json_text(one.name)},
                                {"partitions", json::array(one.partitions.begin(), one.partitions.end())}});
  }
  return list;
}

json::object fields(const AmendedMemberRecord& record) { return {{"gone", !record.member}}; }
json::object fields(const ReleasingRecord& record) {
  return {{"releasing", partitions(record.topics)}, {"hurried", record.hurried}};
}

json::object fields(const OrdersRecord& record) {
  json::array drains;
  for (const Drain& one : record.drains) drains.push_back(json::object{{name_of(one.by()), json_text(one.value)}});
  return {{"paused", partitions(record.paused)}, {"drains", drains}};
}

json::object fields(const SeeksRecord& record) {
  json::array seeks;
  for (const auto& one : record.seeks) {
    seeks.push_back(
        json::object{{"partition", one.partition}, {"floor", one.floor}, {"until_ms", json_number(one.until)}});
  }
  return {{"seeks", seeks}};
}

json::object fields(const SeatRecord& record) {
  return {{"epoch", record.epoch}, {"state", record.state_number}, {"topics", texts(record.topics)}};
}

json::object fields(const TopicStartRecord& record) {
  json::array skipped;
  for (const auto& one : record.skipped)
    skipped.push_back(
        json::object{{"partition", one.partition}, {"start", one.start}, {"end", one.end}, {"certain", one.certain}});
  return {{"partitions", record.partitions},
          {"from_beginning", json::array(record.from_beginning.begin(), record.from_beginning.end())},
          {"skipped", skipped}};
}

json::object fields(const OpenImportRecord& record) { return {{"began_ms", json_number(record.began)}}; }

json::object fields(const AuditRecord& record) { return admin::audit_row(record); }

json::object fields(NoKey /*key*/) { return {}; }
json::object fields(const MemberKey& key) { return {{"member", json_text(key.member.text)}}; }
json::object fields(const InstanceKey& key) { return {{"instance", json_text(key.instance.text)}}; }
json::object fields(const SeatKey& key) { return {{key.is_static ? "instance" : "member", json_text(key.name)}}; }
json::object fields(TopicKey key) { return {{"topic", json_text(key.topic)}}; }
json::object fields(RegexKey key) { return {{"regex", json_text(key.regex)}}; }
json::object fields(NumberKey key) { return {{"number", key.number}}; }
json::object fields(BatchKey key) { return {{"batch", key.batch}}; }
json::object fields(TopicPartitionKey key) { return {{"topic", json_text(key.topic)}, {"partition", key.partition}}; }

void describe(const KeyValue& record, json::object& line) {
  visit_record(record, [&](auto type, const auto& stored) {
    line["record"] = type.name;
    line["group"] = json_text(stored.group);
    const auto add = [&](const json::object& more) { line.insert(more.begin(), more.end()); };
    add(fields(stored.key));
    add(stored.bytes ? fields(*stored.value()) : json::object{{"tombstone", true}});
  });
}

void dump_record(const LogFlags& flags, int32_t log_partition, const Record& record) {
  json::object line{{"log_partition", log_partition}, {"record", "offset"}};
  if (const auto* committed = std::get_if<OffsetsCommitted>(&record)) {
    line.insert({{"group", json_text(committed->group)}, {"topic", json_text(committed->topic)}});
    for (const PartitionOffset& one : committed->partitions) {
      json::object offset = line;
      offset.insert({{"partition", one.partition},
                     {"offset", one.offset},
                     {"leader_epoch", one.leader_epoch},
                     {"metadata", json_text(one.metadata)},
                     {"commit_time_ms", json_number(committed->commit_time)},
                     {"topic_id", topic_id(committed->topic_id)}});
      print(flags, offset);
    }
  } else if (const auto* deleted = std::get_if<OffsetsDeleted>(&record)) {
    line.insert({{"group", json_text(deleted->group)},
                 {"topic", json_text(deleted->topic)},
                 {"partition", 0},
                 {"tombstone", true}});
    for (const int32_t partition : deleted->partitions) {
      line["partition"] = partition;
      print(flags, line);
    }
  } else {
    describe(std::get<KeyValue>(record), line);
    print(flags, line);
  }
}

}  // namespace

void verify_log(const LogFlags& flags) {
  const FolderReport report = read_folder(flags.directory, [](int32_t, const Record& record) {
    json::object ignored;
    if (const auto* pair = std::get_if<KeyValue>(&record)) describe(*pair, ignored);
  });
  if (flags.json) {
    json::value torn;
    if (report.torn)
      torn = {{"file", json_text(report.torn->file.string())},
              {"position", report.torn->position},
              {"bytes", report.torn->bytes}};
    return print(flags, {{"cluster_id", json_text(report.cluster_id)},
                         {"partitions", report.partitions},
                         {"segments", report.segments},
                         {"segment_records", report.segment_records},
                         {"journals", report.journals},
                         {"journal_batches", report.journal_batches},
                         {"torn", torn}});
  }
  fmt::print("{} is sound: cluster {}, {} partitions, {} records in {} segments, {} batches in {} journals\n",
             flags.directory, protocol::quoted(report.cluster_id), report.partitions, report.segment_records,
             report.segments, report.journal_batches, report.journals);
  if (report.torn) {
    fmt::print("{} ends in an incomplete batch of {} bytes at position {}, which the next start will save and drop\n",
               report.torn->file.string(), report.torn->bytes, report.torn->position);
  }
}

void dump_log(const LogFlags& flags) {
  read_folder(flags.directory, [&](int32_t partition, const Record& record) { dump_record(flags, partition, record); });
}

void repair_log(const LogFlags& flags) {
  const RepairReport report = repair_folder({.directory = flags.directory, .partitions = flags.partitions});
  if (flags.json) {
    json::array losses;
    for (const std::string& loss : report.losses) losses.push_back(json_text(loss));
    return print(flags, {{"repaired", report.repaired},
                         {"records", report.records},
                         {"originals", json_text(report.originals.string())},
                         {"losses", losses}});
  }
  if (!report.repaired) return fmt::print("{} is sound, and was left alone\n", flags.directory);
  for (const std::string& loss : report.losses) fmt::print("lost: {}\n", loss);
  fmt::print("{} is repaired, with {} records; the files as they were are in {}\n", flags.directory, report.records,
             report.originals.string());
}

}  // namespace dogear::cli
