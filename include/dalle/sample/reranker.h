#pragma once

#include "dalle/models/clip/clip.h"
#include "dalle/sample/output_folder.h"

namespace dalle {

// Keeps the pictures that match a prompt best, as a CLIP sees it. It holds only those.
class Reranker {
 public:
  Reranker(Clip& clip, const std::string& prompt, int64_t keep);

  void add(const torch::Tensor& pixels);

  // The scores are cosines.
  const RankedImages& best() const { return best_; }

 private:
  Clip& clip_;
  int64_t keep_;
  torch::Tensor prompt_;
  RankedImages best_;
};

}  // namespace dalle
