#pragma once

#include <array>
#include <string>
#include <vector>

#include "protocol/apis.h"
#include "protocol/messages/api_versions.h"

namespace dogear::coordinator {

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
