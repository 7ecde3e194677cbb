#include "dalle/sample/reranker.h"

#include <torch/utils.h>

#include "dalle/data/captions.h"
#include "dalle/data/pixels.h"

namespace dalle {

Reranker::Reranker(Clip& clip, const std::string& prompt, int64_t keep) : clip_(clip), keep_(keep) {
  const torch::NoGradGuard no_grad;
  prompt_ =
      clip.embed_text(encode_captions(*clip.tokenizer(), {prompt}, clip.options().text_seq_len));
}

void Reranker::add(const torch::Tensor& pixels) {
  const torch::NoGradGuard no_grad;
  const torch::Tensor scores = (clip_.embed_pictures(pixels) * prompt_).sum(-1).cpu();
  if (!scores.isfinite().all().item<bool>()) {
    throw std::runtime_error("CLIP's scores are not finite. Try --precision fp32.");
  }
  int64_t index = 0;
  for (Image& image : to_images(pixels)) {
    best_.emplace(scores[index++].item<double>(), std::move(image));
    if (std::ssize(best_) > keep_) {
      best_.erase(std::prev(best_.end()));
    }
  }
}

}  // namespace dalle
