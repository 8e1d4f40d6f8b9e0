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
    size_t topic = 0;  // an index into `topics`
    int32_t partition = 0;
    int64_t offset = -1;
  };

  std::vector<GroupId> groups;
  std::vector<std::string> members;  // their ids, and their instance ids
  std::vector<Topic> topics;
  std::vector<Offset> offsets;  // this and `generation` are set for commits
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

// What fault rules can do with the requests of one API.
struct SubjectApi {
  bool names_group = false;
  bool names_member = false;
  bool names_topics = false;
  bool must_be_named = false;  // a rule that does not list this API sees only the header

  // All throw protocol::Malformed. Metadata has no `refuse`, since its error response needs the real brokers.
  Subject (*read)(const protocol::RequestFrame&) = nullptr;
  void (*refuse)(const protocol::RequestFrame&, Error, protocol::Buffer& output) = nullptr;

  // For an API that names topics. `without` gives the frame to serve, which may be empty. `refuse_part` takes the reply
  // to that frame, and adds the errors.
  std::string (*without)(const protocol::RequestFrame&, std::string_view frame, const Part&) = nullptr;
  void (*refuse_part)(const protocol::RequestFrame&, std::string_view reply, const Part&,
                      protocol::Buffer& output) = nullptr;
};

// Null for an API of which only the header is read.
const SubjectApi* find_subject(protocol::ApiKey key);

}  // namespace dogear::faults
