#include "proxy/relay/closing_steps.h"

#include <poll.h>

#include <algorithm>
#include <ranges>

namespace dogear::relay {
namespace {

// Java can connect again after 50 ms. librdkafka can take a second to do so for a request that it repeats.
constexpr std::chrono::milliseconds first_closing_pause{500};
constexpr std::chrono::milliseconds later_closing_pause{1100};

bool has_input(const OwnedDescriptor& socket) {
  pollfd entry{.fd = socket.get(), .events = POLLIN};
  return poll(&entry, 1, 0) > 0;
}

}  // namespace

ClosingSteps::ClosingSteps(std::map<BrokerId, std::vector<OwnedDescriptor>> connections) {
  // The bootstrap port has the lowest id. It comes last, since few clients would notice it in the first step.
  for (size_t index = 0; auto& [broker, sockets] : connections | std::views::reverse)
    std::ranges::move(sockets, std::back_inserter(thirds_.at(index++ % thirds_.size())));
}

std::optional<std::chrono::milliseconds> ClosingSteps::take() {
  const size_t step = taken_++;
  if (step == 0) {
    thirds_.front().clear();
  } else if (step < thirds_.size()) {
    std::erase_if(thirds_.at(step), has_input);
  } else {
    thirds_ = {};
  }
  if (std::ranges::all_of(thirds_, [](const auto& sockets) { return sockets.empty(); })) return std::nullopt;
  return step == 0 ? first_closing_pause : later_closing_pause;
}

}  // namespace dogear::relay
