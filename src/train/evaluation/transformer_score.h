#pragma once

#include "data/loader.h"
#include "models/inference_weights.h"
#include "models/pipeline.h"
#include "train/evaluation/metrics.h"

// What train_dalle and `dalle evaluate` measure of a transformer. Use these under NoGradGuard.
namespace dalle {

// The centre of each picture, in the tokenizer's own shape.
LoaderSettings picture_settings_for(const ImageTokenizer& tokenizer);
// The same in its aspect bucket, with a whole caption.
LoaderSettings loader_settings_for(const Pipeline& model);
// These two take a batch of one shape, with tokens or pictures, and answer on the model's device.
// [batch, cells], or in any but the first aspect bucket [batch, rows, columns].
Tensor image_tokens_of(const Batch& batch, const Pipeline& model,
                       EncodingPrecision precision = EncodingPrecision::kFloat32);
// From tokens, reconstructions.
Tensor pixels_of(const Batch& batch, const Pipeline& model);

// val_loss, val_text_loss and val_image_loss over all the batches. Empty if there is none.
Metrics mean_losses(const Pipeline& model, Loader& batches);

// How much the image loss rises when pictures get other pictures' captions, in nats per picture.
// Reads about `most` samples. Nothing if they all share their captions.
std::optional<double> caption_gain(const Pipeline& model, Loader& batches, int64_t most);
// In plain words, if that is too little.
std::optional<std::string> caption_warning(double gain);

// [batch, cells, codes], as the decoder computes them with these weights.
Tensor decoded_logits(const std::shared_ptr<const InferenceWeights>& weights, const Tensor& text,
                      const Tensor& image_tokens);
// The mean image loss of those.
double decoded_image_loss(const std::shared_ptr<const InferenceWeights>& weights,
                          const Pipeline& model, Loader& batches);

}  // namespace dalle
