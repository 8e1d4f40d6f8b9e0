// Writes and deletes the cluster's offsets. A coordinator makes one batch of records from each request, which must fit
// the max.message.bytes of __consumer_offsets, so large changes go in pieces.
#include <charconv>
#include <deque>
#include <numeric>

#include "protocol/messages/group_admin.h"
#include "proxy/cluster/rdkafka/group_calls.h"

namespace dogear::cluster {
namespace {

// Half of Kafka's default limit.
constexpr size_t usual_piece_bytes = size_t{512} << 10;

// For deletions, when the limit cannot be read.
constexpr size_t cautious_piece_bytes = 2048;

// A coordinator serves no other group of its partition meanwhile.
constexpr size_t max_partitions_in_piece = 1000;

// A broker takes a connection's requests in turn, and all of a round must be answered within the call's timeout.
constexpr size_t max_pieces_in_round = 8;

// After so many partitions in a row are refused even alone, size is not the cause, or no size will do.
constexpr int max_lone_refusals = 20;

// What a record takes beside its group id, topic name and metadata, at most.
constexpr size_t offset_record_bytes = 80;
constexpr size_t tombstone_bytes = 32;

enum class Operation { write, remove };

// Kafka 3 has an error of its own for this. Kafka 4 calls it unknown.
bool may_mean_too_large(Error error) {
  const auto code = static_cast<rd_kafka_resp_err_t>(error);
  return code == RD_KAFKA_RESP_ERR_INVALID_COMMIT_OFFSET_SIZE || code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
         code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE || code == RD_KAFKA_RESP_ERR_UNKNOWN;
}

// Of a group's errors, the first of the highest rank is reported.
int rank_of(Error error) {
  if (error == Error::request_timed_out) return 2;
  return error == Error::unknown_topic_or_partition ? 0 : 1;
}

// Call this before `check_owner`. The process may be frozen in between, and the deadline must count from before the
// check.
Instant last_time_to_send() { return Instant::clock::now() + longest_change_delay - delivery_timeout; }

Result<void> check_owner(const GroupChange& change) {
  if (!change.still_owned || change.still_owned()) return {};
  return std::unexpected(Failure{Error::unknown_server_error, "this instance's lease has lapsed"});
}

// One group's change: what is left to send of it, and how it has gone so far.
class PiecewiseChange {
 public:
  struct Row {
    const std::string* topic;
    const protocol::OffsetFetchResponse::Partition* partition;
    size_t bytes;
  };
  using Piece = std::span<const Row>;

  PiecewiseChange(const GroupChange& change, Operation operation) : change_(change), operation_(operation) {
    for (const auto& topic : change.offsets) {
      for (const auto& partition : topic.partitions) {
        const size_t metadata = partition.metadata ? partition.metadata->size() : 0;
        const size_t rest = operation == Operation::write ? offset_record_bytes + metadata : tombstone_bytes;
        rows_.push_back({&topic.name, &partition, change.group.text.size() + topic.name.size() + rest});
      }
    }
    if (!rows_.empty()) left_.emplace_back(rows_);
  }

  const GroupId& group() const { return change_.group; }
  const Result<void>& result() const { return result_; }
  bool is_within(size_t bytes) const { return bytes_of(rows_) <= bytes; }
  void limit_pieces_to(size_t bytes) { piece_bytes_ = std::min(piece_bytes_, bytes); }

  // One piece, until a size is known to fit. None when the change is over.
  std::vector<Piece> next_round() {
    std::vector<Piece> pieces;
    if (const Result<void> owned = given_up_ || left_.empty() ? Result<void>{} : check_owner(change_); !owned) {
      given_up_ = true;
      if (result_) result_ = owned;
    }
    while (!given_up_ && !left_.empty() && pieces.size() < (size_fits_ ? max_pieces_in_round : 1))
      pieces.push_back(cut());
    return pieces;
  }

  // The answer has the failures of single partitions.
  void settle(Piece piece, const Result<std::vector<Failure>>& answer) {
    std::vector<Failure> causes = answer.value_or(std::vector<Failure>{});
    if (!answer && (operation_ == Operation::write || answer.error().error != Error::group_id_not_found))
      causes.push_back(answer.error());
    size_fits_ = std::ranges::none_of(causes, may_mean_too_large, &Failure::error);
    if (!size_fits_ && piece.size() > 1) {
      limit_pieces_to(bytes_of(piece) / 2);
      left_.push_front(piece);
      return;
    }
    lone_refusals_ = size_fits_ ? 0 : lone_refusals_ + 1;
    // Without a coordinator, the other pieces would wait as long, and fare no better.
    given_up_ |= lone_refusals_ == max_lone_refusals || std::ranges::any_of(causes, lacks_coordinator, &Failure::error);
    for (Failure& cause : causes) {
      if (may_mean_too_large(cause.error)) cause.message += " (is the brokers' message.max.bytes too small for it?)";
      if (result_ || rank_of(cause.error) > rank_of(result_.error().error)) result_ = std::unexpected(std::move(cause));
    }
  }

 private:
  static size_t bytes_of(Piece piece) {
    return std::accumulate(piece.begin(), piece.end(), size_t{0},
                           [](size_t sum, const Row& row) { return sum + row.bytes; });
  }

  Piece cut() {
    const Piece rest = left_.front();
    const size_t most = std::min(rest.size(), max_partitions_in_piece);
    size_t count = 1;
    for (size_t bytes = rest[0].bytes; count < most && bytes + rest[count].bytes <= piece_bytes_; ++count)
      bytes += rest[count].bytes;
    left_.front() = rest.subspan(count);
    if (left_.front().empty()) left_.pop_front();
    return rest.first(count);
  }

  const GroupChange& change_;
  Operation operation_;
  std::vector<Row> rows_;
  std::deque<Piece> left_;
  size_t piece_bytes_ = usual_piece_bytes;
  bool size_fits_ = false;
  int lone_refusals_ = 0;
  bool given_up_ = false;
  Result<void> result_;
};

// A deque, since each refers to its own rows and must not be copied.
using Changes = std::deque<PiecewiseChange>;

Changes prepare(const std::vector<GroupChange>& changes, Operation operation) {
  Changes prepared;
  for (const GroupChange& change : changes) prepared.emplace_back(change, operation);
  return prepared;
}

Result<std::vector<Failure>> failures_in(const auto& response) {
  if constexpr (requires { response.error; }) {
    if (response.error != Error::none) return std::unexpected(failure(response.error));
  }
  std::vector<Failure> failures;
  for (const auto& topic : response.topics) {
    for (const auto& one : topic.partitions) {
      // A commit's response has no other place for the whole group's error.
      if (lacks_coordinator(one.error)) return std::unexpected(failure(one.error));
      if (one.error != Error::none) failures.push_back(failure_of(topic.name, one.index, one.error));
    }
  }
  return failures;
}

// `row_for` gives what the request has for one partition.
template <class Request>
std::vector<Result<void>> send_in_pieces(Client& client, Changes& changes, protocol::Version version, auto row_for) {
  for (;;) {
    const Instant send_by = last_time_to_send();
    std::vector<std::pair<PiecewiseChange*, PiecewiseChange::Piece>> round;
    std::vector<GroupId> groups;
    for (PiecewiseChange& change : changes) {
      for (const auto piece : change.next_round()) {
        round.emplace_back(&change, piece);
        groups.push_back(change.group());
      }
    }
    if (round.empty()) break;
    const auto fill = [&](Request& request, size_t i) {
      request.group = groups[i];
      for (const std::string* last = nullptr; const auto& row : round[i].second) {
        if (std::exchange(last, row.topic) != row.topic) request.topics.push_back({*row.topic});
        request.topics.back().partitions.push_back(row_for(*row.partition));
      }
    };
    const auto answers = ask_coordinators<Request, std::vector<Failure>>(
        client, groups, version, 1, Patience::usual, fill,
        [](const auto& response, auto) { return std::vector{failures_in(response)}; }, send_by);
    for (size_t i = 0; i < round.size(); ++i) round[i].first->settle(round[i].second, answers[i]);
  }
  std::vector<Result<void>> results;
  for (const PiecewiseChange& change : changes) results.push_back(change.result());
  return results;
}

// Kafka 3 reports success for a deletion whose tombstones did not fit, and the offsets return when it next loads the
// group. So here the size must be right at the first attempt.
size_t deletion_piece_bytes(Client& client, const Changes& changes) {
  if (std::ranges::all_of(changes, [](const auto& one) { return one.is_within(cautious_piece_bytes); }))
    return cautious_piece_bytes;
  const std::string text = client.topic_properties("__consumer_offsets").value_or(Properties{})["max.message.bytes"];
  size_t limit = 0;
  std::from_chars(text.data(), text.data() + text.size(), limit);
  return limit == 0 ? cautious_piece_bytes : limit / 2;
}

std::vector<Result<void>> remove_in_pieces(Client& client, Changes& changes, size_t piece_bytes) {
  for (PiecewiseChange& change : changes) change.limit_pieces_to(piece_bytes);
  return send_in_pieces<protocol::OffsetDeleteRequest>(client, changes, 0, [](const auto& one) { return one.index; });
}

// DeleteGroups makes one batch of all a group's tombstones, so those that would not fit are deleted before it.
// A failure means that DeleteGroups must not follow. Refusals are left for it to report.
std::vector<Result<void>> empty_large_groups(Client& client, const std::vector<GroupChange>& wanted) {
  const std::vector<GroupId> groups = groups_of(wanted);
  std::vector<Result<void>> results(groups.size());
  const std::vector<Result<Offsets>> stored = client.read_offsets(groups);
  const Offsets none;
  std::vector<GroupChange> whole;
  for (size_t i = 0; i < groups.size(); ++i) {
    whole.push_back({groups[i], stored[i] ? *stored[i] : none, wanted[i].still_owned});
    if (!stored[i] && lacks_coordinator(stored[i].error().error)) results[i] = std::unexpected(stored[i].error());
  }
  const Changes sizes = prepare(whole, Operation::remove);
  const size_t piece_bytes = deletion_piece_bytes(client, sizes);
  std::map<GroupId, size_t> large;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (!sizes[i].is_within(piece_bytes)) large.emplace(groups[i], i);
  }
  if (large.empty()) return results;

  // Unlike DeleteGroups, OffsetDelete takes offsets from a group that has members, in the topics that they do not read.
  const auto listed = client.list_groups(Listing::with_members);
  if (!listed) {
    for (const auto& [group, index] : large) results[index] = std::unexpected(listed.error());
    return results;
  }
  for (const ListedGroup& group : *listed) large.erase(group.id);
  Changes changes;
  for (const auto& [group, index] : large) changes.emplace_back(whole[index], Operation::remove);
  const std::vector<Result<void>> removed = remove_in_pieces(client, changes, piece_bytes);
  for (auto next = removed.begin(); const auto& [group, index] : large) {
    const Result<void>& one = *next++;
    if (!one && lacks_coordinator(one.error().error)) results[index] = one;
  }
  return results;
}

}  // namespace

std::vector<Result<void>> Client::write_offsets(const std::vector<GroupChange>& changes) {
  Changes prepared = prepare(changes, Operation::write);
  return send_in_pieces<protocol::OffsetCommitRequest>(*this, prepared, 8, [](const auto& one) {
    return protocol::OffsetCommitRequest::Partition{one.index, one.offset, one.leader_epoch, -1, one.metadata};
  });
}

std::vector<Result<void>> Client::delete_offsets(const std::vector<GroupChange>& changes) {
  Changes prepared = prepare(changes, Operation::remove);
  return remove_in_pieces(*this, prepared, deletion_piece_bytes(*this, prepared));
}

std::vector<Result<void>> Client::delete_groups(const std::vector<GroupChange>& changes) {
  std::vector<Result<void>> results = empty_large_groups(*this, changes);

  const Instant send_by = last_time_to_send();
  std::vector<size_t> indexes;
  std::vector<GroupId> ready;
  for (size_t i = 0; i < changes.size(); ++i) {
    if (results[i]) results[i] = check_owner(changes[i]);
    if (!results[i]) continue;
    indexes.push_back(i);
    ready.push_back(changes[i].group);
  }
  // One at a time, since a coordinator would make one batch of the tombstones of several.
  const auto answers = ask_about_groups<protocol::DeleteGroupsRequest, void>(
      *this, ready, 2, 1, Patience::usual, [&](auto& request, size_t i) { request.groups.push_back(ready[i]); },
      [](const auto&, size_t) { return Result<void>{}; }, send_by);
  for (size_t i = 0; i < ready.size(); ++i) {
    if (!answers[i] && answers[i].error().error != Error::group_id_not_found) results[indexes[i]] = answers[i];
  }
  return results;
}

}  // namespace dogear::cluster
