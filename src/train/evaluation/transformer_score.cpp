#include "train/evaluation/transformer_score.h"

#include "core/stop_signal.h"
#include "data/pixels.h"
#include "ops/cached_attention.h"

namespace dalle {

LoaderSettings picture_settings_for(const ImageTokenizer& tokenizer) {
  const ImageGeometry geometry = tokenizer.geometry();
  return {.image_size = geometry.image_size,
          .channels = geometry.channels,
          .image_width = geometry.image_width};
}

LoaderSettings loader_settings_for(const Pipeline& model) {
  LoaderSettings settings = picture_settings_for(*model.image_tokenizer);
  settings.set_sizes(model.image_sizes());
  settings.cells = model.image_tokenizer->geometry().grid.cells();
  settings.tokenizer = model.text_tokenizer;
  settings.text_length = model.text_length();
  return settings;
}

Tensor image_tokens_of(const Batch& batch, const Pipeline& model, EncodingPrecision precision) {
  const torch::Device device = model.transformer->device();
  const Tensor tokens =
      batch.image_tokens.defined()
          ? to_device(batch.image_tokens, device)
          : model.image_tokenizer->encode_any_size(to_pixels(batch.images, device), precision)
                .flatten(1);
  const Grid grid = model.transformer->grids().at(batch.bucket());
  return batch.bucket() == 0 ? tokens : tokens.unflatten(1, {grid.height, grid.width});
}

Tensor pixels_of(const Batch& batch, const Pipeline& model) {
  if (batch.images.defined()) {
    return to_pixels(batch.images, model.transformer->device());
  }
  const Tensor tokens = image_tokens_of(batch, model);
  return batch.bucket() == 0 ? model.image_tokenizer->decode(tokens)
                             : model.image_tokenizer->decode_any_size(tokens);
}

Metrics mean_losses(const Pipeline& model, Loader& batches) {
  const Tensor sums = torch::zeros({3}, torch::kDouble);
  int64_t count = 0;
  while (const std::optional<Batch> batch = batches.next()) {
    StopSignal::check();
    for (const Batch& part : batch->parts()) {
      const TransformerLoss loss = model.transformer->loss(part.text, image_tokens_of(part, model));
      sums.add_(torch::stack({loss.total, loss.text, loss.image}).cpu(), part.size());
    }
    count += batch->size();
  }
  if (count == 0) {
    return {};
  }
  const auto mean = [&](int index) {
    return sums[index].item<double>() / static_cast<double>(count);
  };
  return {{"val_loss", mean(0)}, {"val_text_loss", mean(1)}, {"val_image_loss", mean(2)}};
}

std::optional<double> caption_gain(const Pipeline& model, Loader& batches, int64_t most) {
  std::vector<Tensor> texts;
  std::vector<Tensor> pictures;
  std::vector<Example> examples;
  std::optional<Batch> batch;
  for (int64_t count = 0; count < most && (batch = batches.next()); count += batch->size()) {
    StopSignal::check();
    for (const Batch& part : batch->parts()) {
      texts.push_back(part.text);
      pictures.push_back(image_tokens_of(part, model));
      for (const Example& example : part.examples) {
        examples.push_back(
            {.sample = {.captions = example.sample.captions}, .caption = example.caption});
      }
    }
  }
  if (texts.empty()) {
    return std::nullopt;
  }
  const Tensor own = torch::cat(texts);
  const int64_t count = own.size(0);
  const Tensor others = own.roll(count / 2, 0);
  for (int64_t index = 0; index < count; ++index) {
    // A caption that both pictures have says nothing about either.
    const std::string& other = examples[(index + count - count / 2) % count].caption;
    if (std::ranges::count(examples[index].sample.captions, other) > 0) {
      others[index] = own[index];
    }
  }
  const auto changed = (own != others).any(1).sum().item<double>();
  if (changed == 0) {
    return std::nullopt;
  }
  double rise = 0;
  int64_t first = 0;
  for (const Tensor& tokens : pictures) {
    StopSignal::check();
    const auto loss_with = [&](const Tensor& text) {
      return model.transformer->loss(text.narrow(0, first, tokens.size(0)), tokens).image;
    };
    rise +=
        (loss_with(others) - loss_with(own)).item<double>() * static_cast<double>(tokens.numel());
    first += tokens.size(0);
  }
  return rise / changed;
}

std::optional<std::string> caption_warning(double gain) {
  // Telling two kinds of picture apart is already worth 0.7 nats, and more when it misleads.
  constexpr double kMinGain = 0.2;
  if (!(gain < kMinGain)) {
    return std::nullopt;
  }
  return "the model ignores its captions: it predicts a picture as well from another picture's "
         "caption, so prompts will have no effect. That is normal early in a run. If it lasts, "
         "check with 'dalle check_data' that the captions describe their pictures.";
}

Tensor decoded_logits(const std::shared_ptr<const InferenceWeights>& weights, const Tensor& text,
                      const Tensor& image_tokens) {
  const int64_t batch = image_tokens.size(0);
  const int64_t cells = image_tokens.flatten(1).size(1);
  const std::vector<int64_t> tokens = to_vector(image_tokens);
  const auto decoder = weights->model().decoder(
      weights,
      {.sequences = batch, .prompts = batch, .bucket = weights->model().bucket_of(image_tokens)});
  std::vector<Tensor> logits{decoder->read_prompts(text.cpu(), torch::arange(batch)).unsqueeze(1)};
  for (int64_t first = 0; first + 1 < cells; first += kMaxStepTokens) {
    std::vector<StepRow> rows;
    for (int64_t slot = 0; slot < batch; ++slot) {
      for (int64_t cell = first; cell < std::min(first + kMaxStepTokens, cells - 1); ++cell) {
        rows.push_back({.token = tokens[slot * cells + cell],
                        .sequence = slot,
                        .prompt = slot,
                        .cell = cell,
                        .before = cell - first});
      }
    }
    logits.push_back(decoder->step(to_device(table_of(rows), weights->model().device()))
                         .unflatten(0, {batch, -1}));
  }
  return torch::cat(logits, 1);
}

double decoded_image_loss(const std::shared_ptr<const InferenceWeights>& weights,
                          const Pipeline& model, Loader& batches) {
  double sum = 0;
  double count = 0;
  while (const std::optional<Batch> batch = batches.next()) {
    for (const Batch& part : batch->parts()) {
      const Tensor tokens = image_tokens_of(part, model);
      const Tensor scores =
          decoded_logits(weights, part.text, tokens).log_softmax(2, torch::kFloat);
      sum -= scores.gather(2, tokens.flatten(1).unsqueeze(2)).sum().item<double>();
      count += static_cast<double>(tokens.numel());
    }
  }
  return sum / count;
}

}  // namespace dalle
