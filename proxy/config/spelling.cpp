#include "proxy/config/spelling.h"

#include <algorithm>

#include <absl/strings/ascii.h>

namespace dogear::config {
namespace {

constexpr size_t longest_word = 200;

// Removes the differences that do not count as typos: case, leading dashes and the choice of separator.
std::string folded(std::string_view word) {
  std::string text = absl::AsciiStrToLower(std::string(word));
  text.erase(0, text.find_first_not_of('-'));
  std::ranges::replace_if(text, [](char one) { return one == '-' || one == '.'; }, '_');
  return text;
}

// The edit distance: letters added, dropped, replaced, or swapped with a neighbour.
size_t edits_between(const std::string& from, const std::string& to) {
  std::vector cost(from.size() + 1, std::vector<size_t>(to.size() + 1));
  for (size_t i = 0; i <= from.size(); ++i) {
    for (size_t j = 0; j <= to.size(); ++j) {
      size_t& best = cost[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      best =
          std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        best = std::min(best, cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost.back().back();
}

}  // namespace

std::string suggestion(std::string_view word, const std::vector<std::string>& known, std::string otherwise) {
  if (word.size() > longest_word) return otherwise;
  const std::string typed = folded(word);
  const size_t most = std::clamp<size_t>(typed.size() / 3, 1, 3);
  size_t fewest = most + 2;
  for (const std::string& one : known) {
    const std::string meant = folded(one);
    size_t edits = edits_between(typed, meant);
    // A word that is cut short, or a key outside its table, is the last resort.
    const bool part = typed.size() >= 4 && (meant.starts_with(typed) || meant.ends_with("_" + typed));
    if (edits > most) edits = part ? most + 1 : fewest;
    if (edits >= fewest) continue;
    fewest = edits;
    otherwise = "did you mean " + one + "?";
  }
  return otherwise;
}

}  // namespace dogear::config
