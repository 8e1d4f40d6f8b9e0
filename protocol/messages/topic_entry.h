#pragma once

#include "protocol/wire.h"

namespace dogear::protocol {

// One topic's part of a request or a response. Later versions of most have its id in place of its name.
template <class Partition, Version first_by_id>
struct TopicEntry {
  std::string name;
  Uuid id;
  std::vector<Partition> partitions;

  static void fields(auto& wire, auto& self) {
    wire(self.name, until(first_by_id - 1));
    wire(self.id, since(first_by_id));
    wire(self.partitions);
  }
};

// As `first_by_id`, for an API that names its topics in every version.
constexpr Version never_by_id = std::numeric_limits<Version>::max();

}  // namespace dogear::protocol
