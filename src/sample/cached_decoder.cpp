#include "dalle/sample/cached_decoder.h"

#include <cmath>

namespace dalle {

using torch::Tensor;

CachedDecoder::CachedDecoder(Transformer& model, const Tensor& text)
    : model_(model), caches_(model.options().depth), shifters_(2 * model.options().depth) {
  for (int layer = 0; layer < model.options().depth; ++layer) {
    const AttentionPattern& pattern = model.mask(layer).pattern();
    std::vector<VisibleKeys>& visible = visible_[pattern.type];
    const int image_begin = pattern.text_positions;
    for (auto cell = static_cast<int>(visible.size()); cell + 1 < pattern.grid.cells(); ++cell) {
      const int query = image_begin + cell;
      visible.push_back({.text = select(pattern, query, 0, image_begin),
                         .image = select(pattern, query, image_begin, query + 1)});
    }
  }
  const Tensor hidden = model.run_layers(model.embed_text(text), *this);
  first_logits_ = model.image_logits(hidden.slice(1, -1));
}

Tensor CachedDecoder::start(int64_t images) {
  cell_ = 0;
  for (LayerCache& cache : caches_) {
    if (!cache.image.defined() || cache.image.size(3) != images) {
      const at::IntArrayRef text = cache.text.sizes();
      cache.image.reset();  // before the new one is allocated
      cache.image =
          torch::empty({2, text[1], text[2], images, model_.tokens().grid.cells(), text[4]},
                       cache.text.options());
    }
  }
  return first_logits_.expand({-1, images, -1});
}

Tensor CachedDecoder::step(const Tensor& tokens) {
  TORCH_CHECK(caches_[0].image.defined() && cell_ + 1 < model_.tokens().grid.cells(),
              "CachedDecoder: no image is under way; call start");
  const Tensor hidden =
      model_.run_layers(model_.embed_image(tokens.reshape({-1, 1}), cell_), *this);
  ++cell_;
  return model_.image_logits(hidden).view({tokens.size(0), tokens.size(1), -1});
}

int64_t CachedDecoder::first_position() const {
  return reading_text() ? 0 : model_.options().text_seq_len + 1 + cell_;
}

Tensor CachedDecoder::shift(int branch, const Tensor& x) {
  return reading_text() ? model_.shift(branch, x)
                        : shifters_[branch].shift(x, cell_, model_.tokens().grid);
}

Tensor CachedDecoder::attend(int layer, const Tensor& qkv) {
  if (!reading_text()) {
    return attend_to_cache(layer, qkv);
  }
  caches_[layer].text = qkv.narrow(2, 1, 2).permute({2, 0, 3, 1, 4}).contiguous();
  return model_.attend(layer, qkv);
}

Tensor CachedDecoder::attend_to_cache(int layer, const Tensor& qkv) {
  const LayerCache& cache = caches_[layer];
  const int64_t prompts = cache.text.size(1);
  // [query, key or value, prompts, heads, images, head_dim]
  const Tensor parts = qkv.squeeze(1).unflatten(0, {prompts, -1}).permute({2, 0, 3, 1, 4});
  cache.image.select(4, cell_).copy_(parts.narrow(0, 1, 2));

  const VisibleKeys& visible = visible_.at(model_.mask(layer).pattern().type)[cell_];
  const Tensor text = visible.text.from(cache.text);
  const Tensor image = visible.image.from(cache.image);

  // All the images of a prompt meet its text keys in one product.
  const Tensor queries = parts[0] / std::sqrt(qkv.size(4));
  const Tensor scores = torch::cat(
      {queries.matmul(text[0].mT()), queries.unsqueeze(3).matmul(image[0].mT()).squeeze(3)}, -1);
  const std::vector<Tensor> weights =
      scores.softmax(-1).split_with_sizes({text.size(-2), image.size(-2)}, -1);
  const Tensor output =
      weights[0].matmul(text[1]) + weights[1].unsqueeze(3).matmul(image[1]).squeeze(3);
  return output.transpose(1, 2).flatten(0, 1).unsqueeze(1);
}

// The keys in [begin, end) that `query` sees, counted from `begin`.
CachedDecoder::Selection CachedDecoder::select(const AttentionPattern& pattern, int query,
                                               int begin, int end) const {
  std::vector<int64_t> keys;
  for (int key = begin; key < end; ++key) {
    if (pattern.allows(query, key)) {
      keys.push_back(key - begin);
    }
  }
  if (keys.empty()) {
    return {};
  }
  const int64_t stride = keys.size() > 1 ? keys[1] - keys[0] : 1;
  const auto uneven = [&](int64_t left, int64_t right) { return right - left != stride; };
  if (std::ranges::adjacent_find(keys, uneven) == keys.end()) {
    return {.begin = keys.front(), .end = keys.back() + 1, .stride = stride};
  }
  return {.indices = torch::tensor(keys).to(model_.device())};
}

Tensor CachedDecoder::Selection::from(const Tensor& cache) const {
  return indices.defined() ? cache.index_select(-2, indices) : cache.slice(-2, begin, end, stride);
}

}  // namespace dalle
