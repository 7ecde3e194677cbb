#include "cursors.h"

#include "dalle/core/log.h"

namespace dalle {

Cursors::Cursors(std::string key, const BatchShare& share, bool streams)
    : key_(std::move(key)),
      rank_(share.rank),
      streams_(streams),
      cursors_(streams ? share.ranks : 1) {}

void Cursors::move_to(std::vector<Cursor> of_ranks) {
  cursors_ = streams_ ? std::move(of_ranks) : std::vector{of_ranks.back()};
}

void Cursors::save(Checkpoint& checkpoint) const {
  for (size_t rank = 0; rank < cursors_.size() && cursors_[0].item > 0; ++rank) {
    checkpoint.put_values(cursors_.size() == 1 ? key_ : concat(key_, ".", rank),
                          stored_values(cursors_[rank]));
  }
}

bool Cursors::load(const Checkpoint& checkpoint) {
  std::vector<Cursor> stored;
  for (std::string key = checkpoint.has_text(key_) ? key_ : key_ + ".0"; checkpoint.has_text(key);
       key = concat(key_, ".", stored.size())) {
    stored.push_back(options_from<Cursor>(checkpoint.values(key)));
  }
  if (stored.empty()) {
    return false;
  }
  if (stored.size() == cursors_.size()) {
    cursors_ = stored;
    return true;
  }
  const Cursor start{.item = std::ranges::max(stored, {}, &Cursor::item).item,
                     .pass = std::ranges::min(stored, {}, &Cursor::pass).pass};
  std::ranges::fill(cursors_, start);
  if (streams_) {
    log::warn(concat("the number of ranks was ", stored.size(), " and is now ", cursors_.size(),
                     ", so the pass over the shards starts again"));
  }
  return true;
}

}  // namespace dalle
