#pragma once

#include "dalle/checkpoint/checkpoint.h"
#include "dalle/data/data_set.h"

namespace dalle {

// Where all the ranks stand in one source. They share a cursor, except in shards.
class Cursors {
 public:
  // A checkpoint keeps them as `key`, or as `key.0`, `key.1` and so on.
  Cursors(std::string key, const BatchShare& share, bool streams);

  const Cursor& own() const { return cursors_[streams_ ? rank_ : 0]; }
  // From the cursor after each rank's last sample.
  void move_to(std::vector<Cursor> of_ranks);

  void save(Checkpoint& checkpoint) const;
  // Returns whether the checkpoint has any. Shards that another number of ranks read start their
  // pass again, with a warning.
  bool load(const Checkpoint& checkpoint);

 private:
  std::string key_;
  int64_t rank_;
  bool streams_;
  std::vector<Cursor> cursors_;
};

}  // namespace dalle
