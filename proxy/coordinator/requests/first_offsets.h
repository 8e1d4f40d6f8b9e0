// An OffsetFetch that finds no offset, for which ../../groups/starts has the rules.
#pragma once

#include "proxy/coordinator/requests/request_context.h"

namespace dogear::coordinator {

using AskedOffsets = protocol::OffsetFetchRequest::Group;
using AnsweredOffsets = protocol::OffsetFetchResponse::Group;

// Reads a group's offsets for the client, through to the cluster. Null if the group is the cluster's.
using FetchGroup = Task<std::optional<AnsweredOffsets>> (*)(RequestContext&, const AskedOffsets&, bool require_stable);

bool lacks_offsets(const AskedOffsets& asked, const AnsweredOffsets& answer);

// For a local group's answer that lacks some. Gives the answer to send instead, which has those that a policy fixes.
Task<AnsweredOffsets> with_first_offsets(RequestContext& context, const AskedOffsets& asked, AnsweredOffsets answer,
                                         bool require_stable, FetchGroup fetch);

// For the cluster's answer. A consumer that assigns partitions itself never joins, so this is the time to adopt a group
// that has a start policy and lacks offsets. True if it is local now. If that cannot be told yet, the answer says so.
Task<bool> adopt_for_start(RequestContext& context, const AskedOffsets& asked, AnsweredOffsets& answer);

}  // namespace dogear::coordinator
