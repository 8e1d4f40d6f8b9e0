// The properties that the linked librdkafka has.
#pragma once

#include <string>
#include <vector>

namespace dogear::cluster {

bool is_property(const std::string& name);

// Those that it documents.
std::vector<std::string> property_names();

}  // namespace dogear::cluster
