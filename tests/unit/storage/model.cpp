#include "tests/unit/storage/model.h"

#include <stdexcept>

namespace dogear::storage::testing {
namespace {

using Effect = std::function<void(std::string key, std::optional<std::string> value)>;

std::string text_of(Timestamp time) { return std::to_string(time.time_since_epoch().count()); }

void describe(int32_t log_partition, const Record& record, const Effect& effect) {
  const std::string prefix = std::to_string(log_partition) + " ";
  const auto key_of = [&](const auto& offsets, int32_t partition) {
    return prefix + std::string(offsets.group) + "/" + std::string(offsets.topic) + "/" + std::to_string(partition);
  };
  if (const auto* committed = std::get_if<OffsetsCommitted>(&record)) {
    const std::string shared = " at " + text_of(committed->commit_time) + " until " +
                               (committed->expire_time ? text_of(*committed->expire_time) : "never") + " in " +
                               std::string(committed->topic_id.bytes.data(), sizeof(Uuid));
    for (const PartitionOffset& one : committed->partitions) {
      effect(key_of(*committed, one.partition), std::to_string(one.offset) + "@" + std::to_string(one.leader_epoch) +
                                                    " " + std::string(one.metadata) + shared);
    }
  } else if (const auto* deleted = std::get_if<OffsetsDeleted>(&record)) {
    for (const int32_t partition : deleted->partitions) effect(key_of(*deleted, partition), std::nullopt);
  } else {
    const auto& plain = std::get<KeyValue>(record);
    effect(prefix + "key " + std::string(plain.key), std::optional<std::string>(plain.value));
  }
}

void set(State& state, const std::string& key, const std::optional<std::string>& value) {
  if (value) {
    state[key] = *value;
  } else {
    state.erase(key);
  }
}

}  // namespace

void apply(State& state, int32_t partition, const Record& record) {
  describe(partition, record, [&](const auto& key, const auto& value) { set(state, key, value); });
}

Replay replay_into(State& state) {
  return [&state](int32_t partition, const Record& record) { testing::apply(state, partition, record); };
}

Edit& Edit::add(const Record& record) {
  Change change;
  change.add(record);
  bytes_ += change.bytes();
  describe(partition_, record, [&](auto key, auto value) { effects_.emplace_back(std::move(key), std::move(value)); });
  return *this;
}

Edit& Edit::commit(std::string_view group, const std::vector<int32_t>& partitions, int64_t offset,
                   std::string_view metadata) {
  std::vector<PartitionOffset> offsets;
  offsets.reserve(partitions.size());
  for (const int32_t partition : partitions) offsets.push_back({partition, 7, offset, metadata});
  return add(OffsetsCommitted{group, "t", Uuid{{'i', 'd'}}, Timestamp{std::chrono::milliseconds{offset}}, {}, offsets});
}

Edit& Edit::delete_offsets(std::string_view group, const std::vector<int32_t>& partitions) {
  return add(OffsetsDeleted{group, "t", partitions});
}

Change Edit::change() const {
  Change change;
  Change::read(bytes_, [&](const Record& record) { change.add(record); });
  return change;
}

void Edit::apply_to(State& state) const {
  for (const auto& [key, value] : effects_) set(state, key, value);
}

Edit random_edit(std::minstd_rand& random, int32_t partitions) {
  const auto below = [&](int32_t limit) { return static_cast<int32_t>(random() % limit); };
  Edit edit(below(partitions));
  for (int records = 1 + below(3); records > 0; --records) {
    const std::string name(1, static_cast<char>('a' + below(2)));
    const std::string text(below(20) == 0 ? below(900) : below(6), static_cast<char>('a' + below(26)));
    const std::vector<int32_t> some{below(3), below(3)};
    const int kind = below(10);
    if (kind < 5) edit.commit(name, some, below(1'000'000), text);
    if (kind == 5 || kind == 6) edit.delete_offsets(name, some);
    if (kind == 7 || kind == 8) edit.put(name, text);
    if (kind == 9) edit.put(name, std::nullopt);
  }
  return edit;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
    return "";
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

}  // namespace dogear::storage::testing
