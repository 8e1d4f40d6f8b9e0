#include "proxy/server/storage.h"

#include <spdlog/spdlog.h>

#include "proxy/cluster/journal/journal_topic.h"
#include "storage/local/inspect.h"
#include "storage/records/record_types.h"
#include "storage/replicated/import.h"
#include "storage/replicated/instance_address.h"

namespace dogear::server {

using namespace config;
using namespace std::chrono_literals;

namespace {

constexpr auto import_timeout = 15s;

// The topic need not have as many partitions as the folder, so each record is placed anew. Records that apply to all
// partitions are taken from the folder's first, and copied to each.
void replay_folder(const Config& config, const storage::Replay& replay) {
  using namespace storage;
  read_folder(config.data_dir, [&](int32_t partition, const Record& record) {
    if (scope_of(record) != Scope::all_partitions)
      return replay(partition_for(group_of(record), config.partitions()), record);
    for (int32_t each = 0; partition == 0 && each < config.partitions(); ++each) replay(each, record);
  });
}

std::unique_ptr<storage::JournalTopic> open_for_import(const Config& config, cluster::Client& client,
                                                       const storage::FolderReport& folder) {
  std::string failure;
  for (const auto deadline = std::chrono::steady_clock::now() + import_timeout;
       std::chrono::steady_clock::now() < deadline; std::this_thread::sleep_for(200ms)) {
    const auto cluster = client.describe();
    if (!cluster) {
      failure = cluster.error().message;
      continue;
    }
    if (!folder.cluster_id.empty() && cluster->id != folder.cluster_id) {
      throw std::runtime_error(
          fmt::format("{} belongs to cluster {}, not {}", config.data_dir.string(), folder.cluster_id, cluster->id));
    }
    auto topic = cluster::open_journal_topic(client, config.topic, config.partitions());
    if (topic) return std::move(*topic);
    failure = topic.error().message;
    if (topic.error().kind == cluster::JournalFailure::Kind::refused) break;
  }
  throw std::runtime_error(failure);
}

}  // namespace

Storage::Storage(const Config& config, coordinator::Coordinator& coordinator)
    : config_(config), coordinator_(coordinator) {
  if (config.ephemeral) memory_.emplace(config.partitions());
  if (config.ephemeral || config.storage != Config::Storage::local) return;
  local_ = storage::LocalLog::open(
      {.directory = config.data_dir, .partitions = config.partitions()},
      [&](int32_t partition, const auto& record) { coordinator.state_machine().replay(partition, record); });
}

std::expected<void, std::string> Storage::connect(cluster::Client& client, const std::string& cluster_id) {
  if (local_) local_->bind_cluster(cluster_id);
  if (local_ || memory_) return {};
  auto topic = cluster::open_journal_topic(client, config_.topic, config_.partitions());
  if (!topic && topic.error().kind == cluster::JournalFailure::Kind::refused)
    throw std::runtime_error(topic.error().message);
  if (!topic) return std::unexpected(topic.error().message);
  const std::string address =
      config_.peer ? config_.peer_address().text()
                   : std::string(storage::replicated::no_peer_port) + config_.addresses().advertise.text();
  replicated_ = storage::ReplicatedLog::open(std::move(*topic), {.address = address, .pings = true});
  directory_.emplace(coordinator_, *replicated_, address);
  return {};
}

void Storage::start(const cluster::Description& cluster) {
  storage::Log& log = replicated_ ? *replicated_ : local_ ? static_cast<storage::Log&>(*local_) : *memory_;
  coordinator_.open(log, cluster.id, cluster.brokers);
  if (replicated_) replicated_->start(coordinator_.state_machine());
}

bool Storage::ready() const {
  if (!replicated_) return true;
  if (replicated_->health() == storage::Log::Health::failed) throw std::runtime_error(replicated_->stats().failure);
  return directory_->shares_of(coordinator_.all_partitions()).has_value();
}

void Storage::reload_certificates() {
  if (replicated_) replicated_->reconnect();
}

void Storage::hand_over() {
  if (replicated_) replicated_->close();
}

void Storage::close() {
  if (local_) local_->close();
}

void import_folder(const Config& given) {
  Config config = given;
  config.storage = Config::Storage::replicated;
  const storage::FolderReport folder = storage::verify_folder(config.data_dir);
  cluster::Client client(config.bootstrap_list(), config.client);
  const auto topic = open_for_import(config, client, folder);
  const uint64_t bytes =
      storage::import_into(*topic, [&](const storage::Replay& replay) { replay_folder(config, replay); });
  fmt::print("imported {} bytes into {}; serve with --storage replicated from now on\n", bytes, config.topic);
}

}  // namespace dogear::server
