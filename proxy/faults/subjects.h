// What a fault can know of a request, and how it can refuse one.

#pragma once

#include <optional>
#include <set>
#include <vector>

#include "protocol/frame.h"

namespace dogear::faults {

// What one request is about.
struct Subject {
  struct Topic {
    std::string name;  // empty if the request gives only the id
    Uuid id;
    std::vector<int32_t> partitions;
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
  bool is_about_all_topics = false;  // as Metadata may be
};

// The part of a request that is to fail, while the rest is served.
struct Part {
  std::optional<std::string> topic;  // null is all
  Uuid id;                           // if the request has that
  std::set<int32_t> partitions;      // none is all
  Error error{};
};

struct SubjectApi {
  bool names_group = false;
  bool names_member = false;
  bool names_topics = false;
  bool must_be_named = false;  // by a rule, or that sees only its header

  // All throw protocol::Malformed. Metadata lacks the second, since its refusal needs the brokers of a real answer.
  Subject (*read)(const protocol::RequestFrame&) = nullptr;
  void (*refuse)(const protocol::RequestFrame&, Error, protocol::Buffer& output) = nullptr;

  // For an API that names topics. The first gives the frame to serve, or nothing. The second takes the reply to that.
  std::string (*without)(const protocol::RequestFrame&, std::string_view frame, const Part&) = nullptr;
  void (*refuse_part)(const protocol::RequestFrame&, std::string_view reply, const Part&,
                      protocol::Buffer& output) = nullptr;
};

// Null for an API of which only the header is read.
const SubjectApi* find_subject(protocol::ApiKey key);

}  // namespace dogear::faults
