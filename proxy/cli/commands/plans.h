#pragma once

#include <boost/json/array.hpp>

#include "proxy/cli/client/api_client.h"

namespace dogear::cli {

// Prints the API's plans for changing offsets, at least one. The last line says what was done, or how to do it.
void show_plans(const boost::json::array& plans, const ApiClient& api);

}  // namespace dogear::cli
