#include "proxy/cluster/journal/journal_janitor.h"

#include <tuple>

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "proxy/cluster/journal/journal_settings.h"
#include "proxy/cluster/rdkafka/calls.h"

namespace dogear::cluster {

using namespace std::chrono_literals;

namespace {

// Deletions that are requested within this time share one call.
constexpr auto round_interval = 1s;
constexpr auto check_interval = 10s;

// Short, because a deletion costs a core for as long as it waits for a dead broker.
constexpr auto deletion_timeout = 2s;

}  // namespace

JournalJanitor::JournalJanitor(const Properties& properties, Addresses addresses, Topic topic)
    : topic_(std::move(topic)), client_("", properties) {
  client_.learn(std::move(addresses));
  thread_ = std::thread([this] { run(); });
}

JournalJanitor::~JournalJanitor() {
  client_.interrupt();
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  woken_.notify_one();
  thread_.join();
}

void JournalJanitor::trim(int32_t partition, int64_t before) {
  const std::scoped_lock lock(mutex_);
  wanted_[partition] = std::max(wanted_[partition], before);
}

std::vector<JournalJanitor::Trimmed> JournalJanitor::take_trimmed() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(trimmed_, {});
}

storage::JournalTopic::Trouble JournalJanitor::trouble() const {
  const std::scoped_lock lock(mutex_);
  return settings_trouble_.text.empty() ? storage::JournalTopic::Trouble{.text = trim_trouble_} : settings_trouble_;
}

void JournalJanitor::run() {
  auto checked_at = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  while (!settings_trouble_.replaced && !woken_.wait_for(lock, round_interval, [this] { return stopping_; })) {
    const auto now = std::chrono::steady_clock::now();
    const bool hurry = !wanted_.empty() && trim_trouble_.empty();
    if (!hurry && now - checked_at < check_interval) continue;
    Trims trims = std::exchange(wanted_, {});
    lock.unlock();
    if (reconnect_.exchange(false)) reload_client();
    std::ignore = client_.describe();  // keeps the addresses current
    // A deletion names its topic only by name, and must not hit a successor of that name.
    const bool same_topic = check_settings();
    checked_at = now;
    if (same_topic && !trims.empty()) delete_records(std::exchange(trims, {}));
    lock.lock();
    wanted_.merge(trims);
  }
}

void JournalJanitor::reload_client() {
  try {
    client_.reload();
  } catch (const std::invalid_argument& error) {
    spdlog::error("replicated log: keeping the certificates that are loaded: {}", error.what());
  }
}

void JournalJanitor::delete_records(Trims trims) {
  const Result<Event> event = call(client_, deletion_timeout, [&](auto* handle, auto* options, auto* queue) {
    const PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(trims.size())));
    for (const auto& [partition, before] : trims) {
      rd_kafka_topic_partition_list_add(list.get(), topic_.name.c_str(), partition)->offset = before;
    }
    const Owned<rd_kafka_DeleteRecords_t, rd_kafka_DeleteRecords_destroy> request(
        rd_kafka_DeleteRecords_new(list.get()));
    auto* one = request.get();
    rd_kafka_DeleteRecords(handle, &one, 1, options, queue);
  });

  const std::scoped_lock lock(mutex_);
  std::string cause = event ? "no answer" : event.error().message;
  if (event) {
    const auto* answers = rd_kafka_DeleteRecords_result_offsets(rd_kafka_event_DeleteRecords_result(event->get()));
    for (const auto& answer : std::span(answers->elems, answers->cnt)) {
      if (answer.err != RD_KAFKA_RESP_ERR_NO_ERROR) {
        cause = rd_kafka_err2str(answer.err);
      } else if (trims.erase(answer.partition) > 0) {
        trimmed_.push_back({answer.partition, true});
      }
    }
  }
  trim_trouble_ = trims.empty() ? "" : fmt::format("cannot delete old records of topic {}: {}", topic_.name, cause);
  for (const auto& [partition, before] : trims) trimmed_.push_back({partition, false});
  wanted_.merge(trims);
}

// Returns whether the topic is known to be the one that was opened.
bool JournalJanitor::check_settings() {
  const auto found = describe_journal(client_, topic_.name);
  if (!found && found.error().kind == JournalFailure::Kind::try_again) return false;
  const std::scoped_lock lock(mutex_);
  if (!found) {
    settings_trouble_ = {.text = found.error().message};
  } else if (!*found) {
    settings_trouble_ = {.text = fmt::format("topic {} has been deleted", topic_.name), .refused = true};
  } else if ((*found)->topic_id != topic_.id) {
    settings_trouble_ = {.text = fmt::format("topic {} was deleted and created again", topic_.name), .replaced = true};
  } else {
    settings_trouble_ = {.text = objection_to(**found, topic_.name).value_or("")};
    return true;
  }
  return false;
}

}  // namespace dogear::cluster
