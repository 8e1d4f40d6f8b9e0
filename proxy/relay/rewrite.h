// The relayed responses that do not pass unchanged.
#pragma once

#include "protocol/frame.h"
#include "proxy/coordinator/version_table.h"
#include "proxy/relay/brokers.h"

namespace dogear::relay {

bool holds_addresses(const protocol::RequestHead& request);

// Appends the frame with dogear's addresses in place of the brokers'. A broker that has none is left out.
void rewrite_addresses(std::string_view frame, const protocol::RequestHead& request, Brokers& brokers,
                       protocol::Buffer& output);

// Appends the ApiVersions frame without what dogear does not know, and leaves in `table` what it offers.
void rewrite_api_versions(std::string_view frame, protocol::RequestHead request, coordinator::VersionTable& table,
                          protocol::Buffer& output);

// Answers an ApiVersions request that is too new, as Kafka does: in v0, saying which versions to try.
void refuse_api_versions(protocol::RequestHead request, const coordinator::VersionTable& table,
                         protocol::Buffer& output);

}  // namespace dogear::relay
