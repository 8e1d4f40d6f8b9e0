// What a fault can know of a request, and how it can refuse one.

#pragma once

#include <optional>
#include <vector>

#include "protocol/frame.h"

namespace dogear::faults {

// What one request is about.
struct Subject {
  struct Topic {
    std::string name;  // empty if the request gives only the id
    Uuid id;
  };

  struct Offset {
    size_t topic = 0;  // its place in `topics`
    int32_t partition = 0;
    int64_t offset = -1;
  };

  std::vector<GroupId> groups;
  std::vector<std::string> members;  // their ids, and their instance ids
  std::vector<Topic> topics;
  std::vector<Offset> offsets;  // these two are of a commit
  std::optional<Generation> generation;
  bool has_response = true;
};

struct SubjectApi {
  bool names_group = false;
  bool names_member = false;
  bool names_topics = false;

  // Both throw protocol::Malformed.
  Subject (*read)(const protocol::RequestFrame&) = nullptr;
  void (*refuse)(const protocol::RequestFrame&, Error, protocol::Buffer& output) = nullptr;
};

// Null for an API of which only the header is read.
const SubjectApi* find_subject(protocol::ApiKey key);

}  // namespace dogear::faults
