#include "proxy/relay/local/lookup.h"

#include <re2/re2.h>

#include "protocol/messages/configs.h"

namespace dogear::relay {

using namespace protocol;
using groups::Findings;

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

Task<> resolve(Local& local, Findings& findings) {
  const RE2 pattern(with_older_group_names(findings.regex), RE2::Quiet);
  if (!pattern.ok()) {
    findings.regex_error = pattern.error();
    co_return;
  }
  const std::optional<std::vector<Topic>> topics = co_await local.topics.list();
  if (!topics) co_return findings.regex.clear();  // so it is asked again
  for (const Topic& topic : *topics) {
    findings.partitions_listed += topic.partitions;
    if (!RE2::FullMatch(topic.name, pattern)) continue;
    findings.matches.push_back(topic.name);
    findings.topics[topic.name] = groups::TopicShape{topic.id, topic.partitions};
  }
  std::ranges::sort(findings.matches);
}

Task<> read_settings(Local& local, const GroupId& id, Findings& findings) {
  const DescribeConfigsResponse response = co_await local.probes.call(
      DescribeConfigsRequest{{{group_resource, id.text, groups::GroupSettings::property_names()}}});
  if (response.resources.size() != 1) co_return;
  const DescribeConfigsResponse::Resource& resource = response.resources.front();
  findings.settings_denied = resource.error == Error::group_authorization_failed;
  if (findings.settings_denied) co_return;
  // Any other error says that the broker has no such settings, or none for such an id.
  findings.settings.emplace();
  for (const auto& entry : resource.entries) {
    if (entry.source == set_for_the_group && entry.value) findings.settings->set(entry.name, *entry.value);
  }
}

}  // namespace

Task<Findings> look_up(Local& local, const GroupId& id, groups::Questions questions) {
  Findings findings{.asked = groups::Instant::clock::now(), .regex = std::move(questions.regex)};
  Task<> reading_settings = questions.settings ? read_settings(local, id, findings) : Task<>{};
  add_topics(questions.topics, co_await local.topics.find(questions.topics), findings);
  if (!findings.regex.empty()) co_await resolve(local, findings);
  co_await reading_settings;
  co_return findings;
}

void add_topics(const std::vector<std::string>& names, const std::vector<Topic>& topics, Findings& findings) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (topics[i].error == Error::none)
      findings.topics[names[i]] = groups::TopicShape{topics[i].id, topics[i].partitions};
    if (topics[i].error == Error::unknown_topic_or_partition) findings.topics[names[i]] = std::nullopt;
  }
}

}  // namespace dogear::relay
