// Moving a group past records that its consumer cannot process.
#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/coordinator/offsets/offset_edits.h"

namespace dogear::coordinator {

using namespace groups;

namespace {

constexpr size_t records_after = 9;  // the bad one may not be the first

}  // namespace

EditPlan OffsetEdits::skip(const Skip& skip) {
  const auto& [topic, partition] = skip.partition;
  std::vector<OffsetChange> requested{{.topic = topic, .partition = partition}};
  look_up(requested, Missing::refuse);
  OffsetChange& change = requested.front();
  const Current current = read_current();
  const auto is_subscribed = [&](StepContext&, Group& group) {
    return group.membership && group.membership->is_subscribed_to(skip.partition.first);
  };
  if (!current.exists) throw no_such_group(id_);
  if (current.offsets.of(topic).empty() && !access_.run(id_, is_subscribed).value)
    throw Refusal(Refusal::not_found, id_,
                  "it neither reads topic " + protocol::quoted(topic) + " nor has offsets in it");

  const std::optional<int64_t> committed = plan_changes(current.offsets, requested)->front().current;
  const int64_t first = std::max(committed.value_or(0), change.bounds->start);
  if (!committed) change.note = "it has no offset, so this counts from the start of the log";
  EditPlan plan{History::Kind::skip};
  if (first < change.bounds->end) {
    auto read = job_.cluster.read_records({skip.partition, first, skip.count + records_after, skip.uncommitted,
                                           options_.execute && skip.dead_letter_topic ? skip.count : 0});
    if (!read && read.error().error == Error::topic_authorization_failed)
      throw Refusal(Refusal::not_now, id_, "dogear's own login may not read topic " + protocol::quoted(topic));
    plan.records = answer_or_refuse(id_, std::move(read));
  }
  if (plan.records.empty())
    throw Refusal(Refusal::not_now, id_,
                  fmt::format("it has no unread records from offset {}, so nothing to skip", first));
  if (plan.records.size() < skip.count) {
    throw Refusal(Refusal::not_now, id_,
                  fmt::format("it has {} unread records from offset {}, so it cannot skip {}", plan.records.size(),
                              first, skip.count));
  }
  if (skip.from && skip.from != plan.records.front().offset) {
    throw Refusal(
        Refusal::not_now, id_,
        fmt::format("its next record is at offset {}, not {}; look again", plan.records.front().offset, *skip.from));
  }
  change.value = plan.records[skip.count - 1].offset + 1;
  change.bounds.reset();
  const auto count = static_cast<ptrdiff_t>(skip.count);
  if (const int64_t others = change.value - first - count; others > 0 && committed)
    change.note = fmt::format("{} of these offsets hold {}no record", others, skip.uncommitted ? "" : "an aborted or ");

  // The copies come first, since a skipped record that is nowhere else is the worse outcome of a failure.
  if (skip.dead_letter_topic) copy_to_dead_letters(skip, {plan.records.begin(), plan.records.begin() + count});
  return finish(std::move(plan), std::move(requested), [&](const EditPlan& now) {
    if (now.changes.front().current == committed) return;
    throw Refusal(Refusal::not_now, id_,
                  fmt::format("its offset has just moved, so nothing was skipped{}; look again",
                              skip.dead_letter_topic ? ", though the records were copied" : ""));
  });
}

void OffsetEdits::copy_to_dead_letters(const Skip& skip, std::vector<cluster::TopicRecord> records) {
  const std::string& topic = *skip.dead_letter_topic;
  if (topic == skip.partition.first)
    throw Refusal(Refusal::invalid, id_, "the dead-letter topic is the one whose records are skipped");
  if (const auto found = answer_or_refuse(id_, job_.cluster.describe_topics({topic}));
      !found.contains(topic) || !found.at(topic)) {
    throw Refusal(Refusal::invalid, id_,
                  fmt::format("there is no dead-letter topic {} that dogear's own client may describe; create it first",
                              protocol::quoted_start(topic)));
  }
  if (!options_.execute) return;
  make_local(job_, id_, nullptr);
  for (cluster::TopicRecord& record : records) {
    record.headers.insert(record.headers.end(), {{"dogear.group", id_.text},
                                                 {"dogear.topic", skip.partition.first},
                                                 {"dogear.partition", std::to_string(skip.partition.second)},
                                                 {"dogear.offset", std::to_string(record.offset)},
                                                 {"dogear.timestamp", std::to_string(record.time_ms)}});
  }
  if (const auto written = job_.cluster.write_records(topic, records); !written) {
    throw Refusal(Refusal::unavailable, id_,
                  fmt::format("nothing was skipped, since not all records could be copied to topic {}: {}",
                              protocol::quoted(topic), written.error().message));
  }
}

EditPlan skip_records(const Job& job, const GroupId& id, const Skip& skip, EditOptions options) {
  options.live = true;
  return OffsetEdits(job, id, options).skip(skip);
}

}  // namespace dogear::coordinator
