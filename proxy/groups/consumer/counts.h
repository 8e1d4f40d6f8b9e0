#pragma once

namespace dogear::groups {

// Changes a count in a map that holds no zeros.
void adjust(auto& counts, const auto& key, int step) {
  counts[key] += step;
  if (counts[key] == 0) counts.erase(key);
}

}  // namespace dogear::groups
