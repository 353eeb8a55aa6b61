#include "support/spelling.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

namespace support {
namespace {

// The optimal string alignment distance, keeping three rows of its table.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above = row;
  std::vector<std::size_t> two_above = row;
  for (std::size_t i = 1; i <= from.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      const std::size_t change = from[i - 1] == to[j - 1] ? 0 : 1;
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + change});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string_view take_word(std::string_view& rest, std::string_view separators) {
  rest.remove_prefix(std::min(rest.find_first_not_of(separators), rest.size()));
  const std::string_view word = rest.substr(0, rest.find_first_of(separators));
  rest.remove_prefix(word.size());
  return word;
}

std::string upper_case(std::string_view text) {
  std::string upper(text);
  for (char& letter : upper) {
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  }
  return upper;
}

NearestName::NearestName(std::string_view typed, std::size_t max_edits)
    : typed_(upper_case(typed)), edits_to_beat_(max_edits + 1) {}

void NearestName::consider(std::string_view candidate) {
  const std::size_t longer = std::max(typed_.size(), candidate.size());
  if (longer - std::min(typed_.size(), candidate.size()) >= edits_to_beat_) return;
  const std::size_t edits = edit_distance(typed_, upper_case(candidate));
  if (edits >= edits_to_beat_) return;
  edits_to_beat_ = edits;
  nearest_ = candidate;
}

}  // namespace support
