#pragma once

#include <array>
#include <string>
#include <vector>

#include "protocol/apis.h"
#include "protocol/messages/api_versions.h"

namespace dogear::coordinator {

// The versions in which dogear sends these requests itself. `VersionTable::missing` checks that a broker has them.
namespace probe_version {
constexpr protocol::Version describe_groups = 5;  // the last that gives a missing group's authorized operations
constexpr protocol::Version heartbeat = 3;
constexpr protocol::Version leave_group = 4;
constexpr protocol::Version offset_delete = 0;
constexpr protocol::Version offset_fetch = 8;
}  // namespace probe_version

// The versions that both a broker and dogear speak.
class VersionTable {
 public:
  using Offers = std::vector<protocol::ApiVersionsResponse::Offer>;

  VersionTable() { versions_.fill(protocol::no_versions); }
  explicit VersionTable(const Offers& broker);

  // For a known key.
  protocol::Versions of(protocol::ApiKey key) const { return versions_.at(static_cast<size_t>(key)); }
  Offers offers() const;

  // What dogear needs of a broker and this one lacks, such as "Metadata v12".
  std::vector<std::string> missing() const;

 private:
  std::array<protocol::Versions, protocol::api_key_count> versions_;
};

}  // namespace dogear::coordinator
