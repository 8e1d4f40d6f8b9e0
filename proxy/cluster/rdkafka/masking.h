// Keeps the client's secrets out of what dogear prints.
#pragma once

#include <string>
#include <string_view>

namespace dogear::cluster {

constexpr const char* secret_mask = "********";

bool holds_a_secret(std::string_view property, std::string_view value);

// librdkafka's messages quote the token server's address and its answers, which may quote what it was sent.
// Any thread may call these. What is noted is kept until the process ends.
void note_for_masking(std::string_view property, std::string_view value);
std::string masked_line(std::string_view message);

}  // namespace dogear::cluster
