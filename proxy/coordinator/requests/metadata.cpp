#include "proxy/coordinator/requests/metadata.h"

#include <re2/re2.h>

#include "protocol/messages/configs.h"
#include "protocol/messages/group_admin.h"

namespace dogear::coordinator {

using namespace protocol;
using groups::MetadataSnapshot;

namespace {

// The brokers' RE2 has a second spelling of a named group, which older releases of the library lack.
std::string with_older_group_names(const std::string& regex) {
  static const RE2 piece(R"((?s)(\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*(?:\]|$))|\(\?<(\w))",
                         RE2::Latin1);
  std::string result;
  re2::StringPiece rest(regex);
  for (std::array<re2::StringPiece, 3> found;
       piece.Match(rest, 0, rest.size(), RE2::UNANCHORED, found.data(), found.size());) {
    result.append(rest.data(), found[0].data());
    result += found[2].empty() ? std::string(found[0]) : "(?P<" + std::string(found[2]);
    rest.remove_prefix(found[0].data() + found[0].size() - rest.data());
  }
  return result.append(rest.data(), rest.size());
}

Task<> resolve(RequestContext& context, MetadataSnapshot& snapshot) {
  const RE2 pattern(with_older_group_names(snapshot.regex), RE2::Quiet);
  if (!pattern.ok()) {
    snapshot.regex_error = pattern.error();
    co_return;
  }
  const std::optional<std::vector<Topic>> topics = co_await context.topics.list();
  if (!topics) co_return snapshot.regex.clear();  // so it is asked again
  for (const Topic& topic : *topics) {
    snapshot.partitions_listed += topic.partitions;
    if (!RE2::FullMatch(topic.name, pattern)) continue;
    snapshot.matches.push_back(topic.name);
    snapshot.topics[topic.name] = groups::TopicShape{topic.id, topic.partitions};
  }
  std::ranges::sort(snapshot.matches);
}

Task<> read_settings(RequestContext& context, const GroupId& id, MetadataSnapshot& snapshot) {
  // Few consumers have this right, and asking without it would leave a denial in the authorizer's log.
  const auto rights = co_await context.probes.call(DescribeGroupsRequest{{id}, true}, probe_version::describe_groups);
  if (rights.groups.size() != 1 || rights.groups.front().error != Error::none) co_return;
  snapshot.settings_denied = !allows(rights.groups.front().operations, Operation::describe_configs);
  if (snapshot.settings_denied) co_return;

  const DescribeConfigsResponse response = co_await context.probes.call(
      DescribeConfigsRequest{{{group_resource, id.text, groups::GroupSettings::property_names()}}});
  if (response.resources.size() != 1) co_return;
  const DescribeConfigsResponse::Resource& resource = response.resources.front();
  snapshot.settings_denied = resource.error == Error::group_authorization_failed;
  if (snapshot.settings_denied) co_return;
  // Any other error says that the broker has no such settings, or none for such an id.
  snapshot.settings.emplace();
  for (const auto& entry : resource.entries) {
    if (entry.source == set_for_the_group && entry.value) snapshot.settings->set(entry.name, *entry.value);
  }
}

}  // namespace

Task<MetadataSnapshot> look_up(RequestContext& context, const GroupId& id, groups::MetadataQuery query, Instant since) {
  MetadataSnapshot snapshot{.asked = context.environment.now(), .regex = std::move(query.regex)};
  Task<> reading_settings = query.settings ? read_settings(context, id, snapshot) : Task<>{};
  Task<std::vector<Topic>> finding = since == never ? context.topics.find(query.topics)
                                                    : context.topics.find(query.topics, Topics::Age::remembered, since);
  const std::vector<Topic> topics = co_await finding;
  add_topics(query.topics, topics, snapshot);
  for (const Topic& topic : topics) {
    if (since != never && topic.error == Error::none) snapshot.asked = std::min(snapshot.asked, topic.asked);
  }
  if (!snapshot.regex.empty()) co_await resolve(context, snapshot);
  co_await reading_settings;
  co_return snapshot;
}

void add_topics(const std::vector<std::string>& names, const std::vector<Topic>& topics, MetadataSnapshot& snapshot) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (topics[i].error == Error::none)
      snapshot.topics[names[i]] = groups::TopicShape{topics[i].id, topics[i].partitions};
    if (topics[i].error == Error::unknown_topic_or_partition) snapshot.topics[names[i]] = std::nullopt;
  }
}

}  // namespace dogear::coordinator
