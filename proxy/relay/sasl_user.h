#pragma once

#include <string>
#include <string_view>

namespace dogear::relay {

// The name in a client's first SASL message, which counts once the broker has accepted the login. It is empty if the
// mechanism does not show one.
std::string sasl_user(std::string_view mechanism, std::string_view message);

}  // namespace dogear::relay
