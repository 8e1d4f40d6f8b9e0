#include "proxy/server/cluster_check.h"

#include <thread>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "protocol/text.h"
#include "proxy/cluster/journal/partition_count.h"
#include "proxy/cluster/rdkafka/rights.h"
#include "proxy/groups/common/settings.h"
#include "proxy/relay/ask_versions.h"
#include "proxy/server/serve.h"

namespace dogear::server {

using namespace config;

namespace {

constexpr std::chrono::seconds check_timeout{10};
constexpr size_t max_checked_groups = 1000;
constexpr size_t max_named = 3;

// Stands for any group or topic that does not exist yet.
constexpr const char* made_up_name = "dogear-config-check";

// librdkafka reports a failed login as a timeout, with the cause in its text.
bool is_refusal(const cluster::Failure& failure) {
  const std::string text = absl::AsciiStrToLower(failure.message);
  return text.contains("authentication") || text.contains("authorization") ||
         failure.message.contains(cluster::token_failure);
}

// A cluster that has never had a group takes a moment to elect coordinators.
auto with_retries(auto ask) {
  const auto deadline = std::chrono::steady_clock::now() + check_timeout;
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds{200})) {
    auto answer = ask();
    if (answer || is_refusal(answer.error()) || std::chrono::steady_clock::now() > deadline) return answer;
  }
}

// As `with_retries`, but a failure throws std::runtime_error.
auto answer_to(auto ask) {
  auto answer = with_retries(ask);
  if (!answer) throw std::runtime_error(answer.error().message);
  return std::move(*answer);
}

std::string some_of(const std::vector<std::string>& names) {
  const size_t named = std::min(names.size(), max_named);
  return fmt::format("{}{}", fmt::join(std::span(names).first(named), ", "),
                     named < names.size() ? fmt::format(" and {} more", names.size() - named) : "");
}

class ClusterCheck {
 public:
  ClusterCheck(const Config& config, const Security& security, cluster::Client& client)
      : config_(config), security_(security), client_(client) {}

  ClusterReport run() && {
    attempt("reachable", &ClusterCheck::reach);
    if (report_.findings.back().status == ok) attempt("logged in", &ClusterCheck::log_in);
    if (report_.findings.back().status != ok) return std::move(report_);
    attempt("brokers", &ClusterCheck::reach_each_broker);
    attempt("cluster rights", &ClusterCheck::read_settings);
    if (!config_.ephemeral && !config_.adoption.observe_only) {
      attempt("group rights", &ClusterCheck::check_groups);
      attempt("topic rights", &ClusterCheck::check_topics);
    }
    if (config_.storage == Config::Storage::replicated) attempt("log topic", &ClusterCheck::check_log_topic);
    return std::move(report_);
  }

 private:
  using enum CheckStatus;

  void found(CheckStatus status, std::string detail) {
    report_.findings.push_back({check_, std::move(detail), status});
  }

  void warn(std::string detail) { report_.findings.push_back({check_, std::move(detail), ok, true}); }

  void attempt(const char* name, void (ClusterCheck::*check)()) {
    check_ = name;
    try {
      (this->*check)();
    } catch (const std::runtime_error& error) {
      found(unreachable, fmt::format("the cluster gave no clear answer: {}", error.what()));
    }
  }

  void reach() {
    try {
      const auto apis = check_versions(config_, security_);
      if (!apis) return found(unreachable, "cannot reach " + apis.error());
      found(ok, "a broker answers, and is new enough");
    } catch (const std::runtime_error& error) {
      found(unfit, error.what());
    }
  }

  void log_in() {
    const auto described = with_retries([&] { return client_.describe(); });
    if (!described)
      return found(not_logged_in, "dogear's own client is not let in; see [client]: " + described.error().message);
    brokers_ = described->brokers;
    report_.cluster_id = described->id;
    std::ranges::transform(brokers_, std::back_inserter(report_.brokers), &cluster::Broker::id);
    found(ok, "to cluster " + described->id);
  }

  // If dogear's own client has another listener, only clients can learn the addresses on theirs.
  void reach_each_broker() {
    const bool only_upstream = config_.client_has_own_listener();
    std::vector<std::pair<std::string, Endpoint>> wanted;
    if (only_upstream) {
      for (const Endpoint& address : config_.upstream) wanted.emplace_back("the broker", address);
    } else {
      for (const auto& [id, host, port] : brokers_)
        wanted.emplace_back(fmt::format("broker {}", id), Endpoint{host, static_cast<uint16_t>(port)});
    }
    std::vector<std::string> failures;
    for (const auto& [name, address] : wanted) {
      try {
        relay::ask_versions(address, security_.for_own_connection());
      } catch (const std::runtime_error& error) {
        failures.push_back(fmt::format("{} at {} ({})", name, address.text(), error.what()));
      }
    }
    if (!failures.empty()) return found(unreachable, "cannot reach " + some_of(failures));
    found(ok, fmt::format("{0} of {0} answer at {1}", wanted.size(),
                          only_upstream ? "the addresses in --upstream" : "their advertised addresses"));
  }

  void read_settings() {
    const BrokerId broker = brokers_.front().id;
    auto properties =
        with_retries([&] { return client_.broker_properties(broker, groups::Settings::property_names()); });
    if (!properties && !is_refusal(properties.error())) throw std::runtime_error(properties.error().message);
    if (!properties) return found(rights_missing, "dogear's own client lacks DESCRIBE_CONFIGS on the cluster");
    report_.asked = broker;
    report_.coordinator = std::move(*properties);
    found(ok, "DESCRIBE_CONFIGS");
  }

  // Tries the groups that dogear would adopt: those that exist, and a name that fits each of its patterns.
  void check_groups() {
    std::map<std::string, std::string> labels;
    for (const std::string& pattern : config_.adoption.include) {
      const std::string name = absl::StrReplaceAll(pattern, {{"*", made_up_name}, {"?", "x"}});
      if (!name.empty() && config_.adoption.includes(GroupId{name})) labels[name] = protocol::quoted(pattern);
    }
    for (const cluster::ListedGroup& group : answer_to([&] { return client_.list_groups(cluster::Listing::all); })) {
      if (!group.is_for_consumers() || group.id.text.empty() || !config_.adoption.includes(group.id) ||
          groups_.size() == max_checked_groups)
        continue;
      groups_.push_back(group.id);
      labels[group.id.text] = protocol::quoted(group.id.text);
    }
    std::set<std::string> names;
    for (const auto& [name, label] : labels) names.insert(name);
    const auto rights = answer_to([&] { return cluster::rights_on_groups(client_, names); });
    std::vector<std::string> gaps;
    for (const char* needed : {"READ", "DELETE"}) {
      std::vector<std::string> lacking;
      for (const auto& [name, given] : rights) {
        if (!given.contains(needed)) lacking.push_back(labels[name]);
      }
      if (!lacking.empty()) gaps.push_back(fmt::format("{} on the groups {}", needed, some_of(lacking)));
    }
    if (gaps.empty()) return found(ok, "READ and DELETE on the groups that dogear would adopt");
    found(rights_missing,
          fmt::format("dogear's own client lacks {}; grant that, or narrow --groups", fmt::join(gaps, ", and ")));
  }

  // Which topics the groups will read is not known, so only those that they have read are a must.
  void check_topics() {
    std::set<std::string> names = answer_to([&] { return cluster::visible_topics(client_); });
    std::erase_if(names, [](const std::string& name) { return name.starts_with("__"); });
    names.insert(made_up_name);
    std::set<std::string> used;
    for (const auto& offsets : client_.read_offsets(groups_)) {
      for (const auto& topic : offsets.value_or(Offsets{})) used.insert(topic.name);
    }
    std::vector<std::string> needed;
    std::vector<std::string> others;
    const auto rights = answer_to([&] { return cluster::rights_on_topics(client_, names); });
    for (const auto& [name, given] : rights) {
      if (given.contains("READ")) continue;
      (used.contains(name) ? needed : others)
          .push_back(name == made_up_name ? "any that it cannot see" : protocol::quoted(name));
    }
    if (!needed.empty())
      return found(rights_missing, "dogear's own client lacks READ on the groups' topics " + some_of(needed));
    if (others.empty()) return found(ok, "READ on every topic");
    if (others.size() == rights.size()) return found(rights_missing, "dogear's own client has READ on no topic");
    warn("offsets cannot be mirrored for these topics, without READ: " + some_of(others));
  }

  void check_log_topic() {
    const std::string& topic = config_.topic;
    const auto rights = answer_to([&] { return cluster::rights_on_topics(client_, {topic}); });
    if (rights.empty()) {
      if (!answer_to([&] { return cluster::may_create_topic(client_, topic); })) {
        return found(rights_missing,
                     fmt::format("{} does not exist, and dogear's own client lacks CREATE on it", topic));
      }
      return warn(topic + " will be created; the other rights on it cannot be tried before that");
    }
    std::vector<std::string> lacking;
    for (const char* needed : {"DESCRIBE", "DESCRIBE_CONFIGS", "READ", "WRITE", "DELETE"}) {
      if (!rights.begin()->second.contains(needed)) lacking.emplace_back(needed);
    }
    if (!lacking.empty()) {
      return found(rights_missing, fmt::format("dogear's own client lacks {} on {}", fmt::join(lacking, ", "), topic));
    }
    const auto settings = cluster::describe_journal(client_, topic);
    if (!settings || !*settings) throw std::runtime_error(settings ? topic + " has gone" : settings.error().message);
    if (const auto objection = cluster::objection_to(**settings, topic)) return found(unfit, *objection);
    const auto fits = cluster::check_partition_count(client_, **settings, topic, config_.partitions());
    if (!fits && fits.error().kind == cluster::JournalFailure::Kind::try_again)
      throw std::runtime_error(fits.error().message);
    found(fits ? ok : unfit, fits ? topic + " has safe settings, and may be used" : fits.error().message);
  }

  const Config& config_;
  const Security& security_;
  cluster::Client& client_;
  std::string check_;
  std::vector<cluster::Broker> brokers_;
  std::vector<GroupId> groups_;
  ClusterReport report_;
};

}  // namespace

ClusterReport check_cluster(const Config& config, const Security& security, cluster::Client& client) {
  return ClusterCheck(config, security, client).run();
}

}  // namespace dogear::server
