#pragma once

#include <algorithm>
#include <vector>

#include "protocol/types.h"

namespace dogear::coordinator {

// Shares out work that is done in rounds, and need not be done for everything in each. What has waited longest goes
// first, so the more there is, the less often each has its turn, and a round's cost stays within the budget.
template <class Item>
class LongestWaiting {
 public:
  LongestWaiting(size_t budget, Instant now, Instant::duration round) : budget_(budget), now_(now), round_(round) {}

  // An item that costs several rounds' budgets skips as many rounds after its turn. False if it skips this one.
  bool offer(Item item, Instant last_turn, size_t cost) {
    total_ += cost;
    if (last_turn != Instant{} && now_ < last_turn + round_ * static_cast<int64_t>(cost / budget_)) return false;
    offers_.push_back({last_turn, offers_.size(), cost, std::move(item)});
    return true;
  }

  // About how many rounds it takes for each to have had its turn, at most.
  int64_t rounds_for_all() const { return total_ <= budget_ ? 1 : static_cast<int64_t>(total_ / budget_) * 2 + 2; }

  std::vector<Item> take() {
    const auto later = [](const Offer& one, const Offer& other) {
      return std::tie(one.last_turn, one.number) > std::tie(other.last_turn, other.number);
    };
    std::vector<Item> taken;
    std::ranges::make_heap(offers_, later);
    for (size_t spent = 0; !offers_.empty() && spent < budget_; offers_.pop_back()) {
      std::ranges::pop_heap(offers_, later);
      spent += offers_.back().cost;
      taken.push_back(std::move(offers_.back().item));
    }
    return taken;
  }

 private:
  struct Offer {
    Instant last_turn;
    size_t number = 0;
    size_t cost = 0;
    Item item;
  };

  const size_t budget_;
  const Instant now_;
  const Instant::duration round_;
  std::vector<Offer> offers_;
  size_t total_ = 0;
};

}  // namespace dogear::coordinator
