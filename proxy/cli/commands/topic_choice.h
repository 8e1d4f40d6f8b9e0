#pragma once

#include <boost/json/array.hpp>

#include "proxy/cli/commands/command.h"

namespace dogear::cli {

inline Parameter topics_parameter() {
  return {"--topic", "A topic, or some of its partitions; may be repeated", "T[:P,...]", Parameter::Count::repeated};
}

// Those of --topic, as the API takes them. Throws std::invalid_argument.
boost::json::array chosen_topics(const Arguments& given);

}  // namespace dogear::cli
