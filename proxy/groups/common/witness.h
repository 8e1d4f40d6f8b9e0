// The text that dogear puts before the metadata of a transactional offset on the cluster.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "protocol/messages/offsets.h"

namespace dogear::groups {

struct Witness {
  static constexpr std::string_view marker = "dogear-txn:";

  int64_t adoption = 0;  // when the group was adopted, which tells this adoption's witnesses from earlier ones
  int64_t number = 0;
  int64_t producer = 0;

  // The prefix, and as much of the client's metadata as keeps the whole within `limit` characters.
  std::string wrap(std::string_view metadata, size_t limit) const;

  // Takes the prefix, if there is one, off the front of `metadata`.
  static std::optional<Witness> unwrap(std::string_view& metadata);
};

// The two parts of the metadata of one of the cluster's offsets.
std::optional<Witness> witness_of(const protocol::OffsetFetchResponse::Partition& offset);
std::string_view client_metadata_of(const protocol::OffsetFetchResponse::Partition& offset);

// Clients never see a witness.
void strip_witnesses(std::vector<protocol::OffsetFetchResponse::Topic>& topics);

}  // namespace dogear::groups
