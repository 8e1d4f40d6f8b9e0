// What a fault can know of a request, and how it can refuse one. An API becomes a full subject by a line in the table.
#pragma once

#include <functional>
#include <vector>

#include "protocol/frame.h"

namespace dogear::relay {

// What one request is about.
struct Subject {
  std::vector<GroupId> groups;
  std::vector<std::string> members;  // their ids, and their instance ids
  std::vector<std::string> topics;
  std::vector<Uuid> topic_ids;
  bool has_response = true;
};

struct SubjectApi {
  protocol::ApiKey key{};
  bool names_group = false;
  bool names_member = false;
  bool names_topics = false;

  // Both throw protocol::Malformed.
  Subject (*read)(const protocol::RequestFrame&) = nullptr;
  void (*refuse)(const protocol::RequestFrame&, Error, protocol::Buffer& output) = nullptr;
};

// Null for an API of which only the header is read.
const SubjectApi* find_subject(protocol::ApiKey key);

}  // namespace dogear::relay
