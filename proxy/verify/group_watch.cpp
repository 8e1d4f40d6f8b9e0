#include "proxy/verify/group_watch.h"

#include <fmt/core.h>

#include "protocol/text.h"

namespace dogear::verify {

namespace json = boost::json;
using namespace std::chrono_literals;

namespace {

std::string text_in(const json::value& value) { return value.is_string() ? std::string(value.get_string()) : ""; }

std::string client_in(const json::object& entry) {
  return "client " + protocol::quoted_start(text_in(entry.at("client_id")));
}

}  // namespace

void GroupWatch::poll() {
  const json::object record = instance_.call_on_group("GET", fmt::format("/record?after={}", last_entry_));
  const size_t disruptions_before = disruptions;
  last_entry_ = record.at("last").to_number<int64_t>();
  for (const json::value& entry : record.at("entries").as_array()) see(entry.as_object());
  if (disruptions != disruptions_before || Oracles::Time::clock::now() >= description_due_) describe();
}

void GroupWatch::describe() {
  const json::object group = instance_.call_on_group("GET", "");
  const auto now = Oracles::Time::clock::now();
  description_due_ = now + 200ms;
  members.clear();
  for (const json::value& one : group.at("members").as_array()) members.push_back(text_in(one.at("id")));
  is_stable = group.at("state") == "Stable";
  is_classic = group.at("type") == "classic";
  // The record may lack the end of a transaction.
  for (const json::value& one : group.at("offsets").as_array()) {
    if (commits_in_transactions && text_in(one.at("topic")) == topic_)
      oracles_.see_offset(one.at("partition").to_number<int32_t>(), one.at("offset").to_number<int64_t>(), now,
                          add_event_("", {}));
  }
}

void GroupWatch::see(const json::object& entry) {
  const std::string kind = text_in(entry.at("kind"));
  const std::string outcome = text_in(entry.at("outcome"));
  if (kind == "event") add_event_(text_in(entry.at("text")), {});
  if (kind == "fault") {
    fired.insert(text_in(entry.at("text")));
    const std::string fate = outcome == "hold"         ? "is held"
                             : outcome == "drop_reply" ? "loses its reply"
                                                       : "gets " + outcome;
    add_event_(fmt::format("{} of {} {}", text_in(entry.at("api")), client_in(entry), fate), {});
  }
  if (kind == "commit") {
    ++commit_requests;
    (entry.at("api") == "TxnOffsetCommit" ? commits_in_transactions : commits_plainly) |=
        !entry.at("offsets").as_array().empty();
  }
  if (outcome != "NONE" && outcome != "committed") ++disruptions;
  for (const json::value& row : entry.at("offsets").as_array())
    text_in(row.at("topic")) == topic_ ? see_commit(entry, row) : void(other_topics.insert(text_in(row.at("topic"))));
}

void GroupWatch::see_commit(const json::object& entry, const json::value& row) {
  const Oracles::Commit commit{row.at("partition").to_number<int32_t>(), row.at("offset").to_number<int64_t>(),
                               text_in(entry.at("member"))};
  if (commit.offset < 0) return;
  const std::string place = fmt::format("offset {} of partition {}", commit.offset, commit.partition);
  const auto add_event = [&](std::string text) { return add_event_(std::move(text), commit.partition); };
  const auto now = Oracles::Time::clock::now();
  if (entry.at("kind") == "fault") {
    oracles_.see_unanswered(commit);
  } else if (entry.at("kind") == "transaction") {
    const Moment moment = add_event(fmt::format("the transaction with {} is {}", place, text_in(entry.at("outcome"))));
    if (entry.at("outcome") == "committed") oracles_.see_stored(commit, now, moment);
  } else if (row.at("error") != "NONE") {
    add_event(fmt::format("{} gets {} for {}", client_in(entry), text_in(row.at("error")), place));
    oracles_.see_sent(commit);
  } else if (entry.at("api") == "TxnOffsetCommit") {
    add_event(fmt::format("{} adds {} to a transaction", client_in(entry), place));
    oracles_.see_sent(commit);
  } else {
    const bool is_repeated = std::exchange(last_commits_[commit.partition], commit.offset) == commit.offset;
    oracles_.see_stored(commit, now,
                        add_event(is_repeated ? "" : fmt::format("{} commits {}", client_in(entry), place)));
  }
}

}  // namespace dogear::verify
