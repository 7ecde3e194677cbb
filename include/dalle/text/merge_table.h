#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

namespace dalle {

// The rules of a byte-pair encoding, in the order in which they were learned.
class MergeTable {
 public:
  using Pair = std::pair<int64_t, int64_t>;

  void add(Pair pair, int64_t merged_id);

  // Joins the pair with the earliest rule, the leftmost first, until no rule applies. O(n log n).
  std::vector<int64_t> apply(std::vector<int64_t> ids) const;

 private:
  struct Rule {
    int64_t rank;
    int64_t merged_id;
  };

  std::map<Pair, Rule> rules_;
  int64_t added_ = 0;
};

}  // namespace dalle
