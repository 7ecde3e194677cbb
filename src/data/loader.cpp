#include "data/loader.h"

#include "core/stop_signal.h"
#include "runtime/memory.h"

namespace dalle {
namespace {

// A large set is assessed on this many, which is more than one wholly damaged shard.
constexpr int64_t kEnoughToAssess = 20'000;

// Copies what `values_of` gives for each example, one after another.
template <class Element, class ValuesOf>
Tensor gather(const std::vector<Example>& examples, at::IntArrayRef shape,
              const ValuesOf& values_of) {
  Tensor tensor = torch::empty(shape, c10::CppTypeToScalarType<Element>::value);
  auto* out = tensor.data_ptr<Element>();
  for (const Example& example : examples) {
    out = values_of(example, out);
  }
  return tensor;
}

// Each worker holds the crops of a batch, and the batch in use is gathered into a tensor.
void require_room_for_crops(const LoaderSettings& settings, const Reading& reading, int64_t size) {
  const int64_t most = reading.shuffle_seed ? std::numeric_limits<int64_t>::max() : size;
  const int64_t pictures =
      std::min(most, settings.batch_size * std::max<int64_t>(settings.workers, 1)) +
      std::min(most, settings.batch_size);
  require_memory(
      static_cast<double>(pictures * settings.crops) *
          static_cast<double>(settings.size().pixels() * settings.channels),
      concat("loading ", settings.batch_size * settings.crops, " pictures at a time"),
      concat("Lower --batch_size", settings.crops > 1 ? ", --crops" : "", " or --num_workers."));
}

}  // namespace

Loader::Loader(const DataSet& set, const Reading& reading, LoaderSettings settings, SkipLog& skips)
    : settings_(std::move(settings)),
      skips_(skips),
      set_size_(set.size()),
      is_endless_(reading.shuffle_seed.has_value()),
      reader_(set.read(reading)) {
  // With cells, the set may be a token cache, which has no pictures.
  if (settings_.cells == 0) {
    require_room_for_crops(settings_, reading, set_size_);
  }
}

std::optional<Batch> Loader::next() {
  Batch batch;
  while (batch.size() < settings_.batch_size) {
    std::optional<Example> example = next_example();
    if (!example) {
      break;
    }
    batch.examples.push_back(std::move(*example));
  }
  if (batch.examples.empty()) {
    return std::nullopt;
  }
  if (settings_.aspect_buckets.empty()) {
    gather_tensors(batch);
    return batch;
  }
  std::map<int, Batch> parts;
  for (const Example& example : batch.examples) {
    parts[example.sample.bucket].examples.push_back(example);
  }
  for (auto& [bucket, part] : parts) {
    gather_tensors(batch.by_bucket.emplace_back(std::move(part)));
  }
  return batch;
}

void Loader::gather_tensors(Batch& batch) const {
  const auto [width, height] = settings_.size_of(batch.bucket());
  if (batch.examples[0].crops.empty()) {
    batch.image_tokens =
        gather<int64_t>(batch.examples, {batch.size(), settings_.cells_of(batch.bucket())},
                        [](const Example& example, int64_t* out) {
                          return std::ranges::copy(example.sample.tokens, out).out;
                        });
  } else {
    batch.images = gather<uint8_t>(
        batch.examples, {batch.size() * settings_.crops, height, width, settings_.channels},
        [](const Example& example, uint8_t* out) {
          for (const Image& crop : example.crops) {
            out = std::ranges::copy(crop.bytes, out).out;
          }
          return out;
        });
  }
  if (settings_.tokenizer) {
    batch.text = gather<int64_t>(batch.examples, {batch.size(), settings_.text_length},
                                 [](const Example& example, int64_t* out) {
                                   return std::ranges::copy(example.text, out).out;
                                 });
  }
}

std::optional<Example> Loader::next_example() {
  while (true) {
    while (!read_all_ &&
           (std::ssize(pending_) < settings_.workers || (pending_.empty() && ready_.empty()))) {
      start_chunk();
    }
    if (ready_.empty()) {
      if (pending_.empty()) {
        return std::nullopt;
      }
      std::ranges::move(pending_.front().get(), std::back_inserter(ready_));
      pending_.pop_front();
      continue;
    }
    Example example = std::move(ready_.front());
    ready_.pop_front();
    count(example);
    if (example.sample.fault.empty()) {
      has_given_ = true;
      return example;
    }
    if (is_endless_ && !has_given_ && !settings_.population && tried_ >= set_size_) {
      return std::nullopt;
    }
  }
}

// A thread for each chunk costs microseconds, and leaves no queue or idle worker that could hang.
void Loader::start_chunk() {
  Chunk chunk;
  while (!read_all_ && std::ssize(chunk) < settings_.batch_size) {
    std::optional<Sample> sample = reader_->next();
    read_all_ = !sample;
    if (sample) {
      chunk.push_back({.sample = std::move(*sample), .next = reader_->cursor()});
    }
  }
  pending_.push_back(std::async(settings_.workers > 0 ? std::launch::async : std::launch::deferred,
                                &Loader::decode, this, std::move(chunk)));
}

void Loader::try_to_prepare(Example& example) const {
  try {
    if (example.sample.fault.empty()) {
      prepare_example(example, settings_);
    }
  } catch (const InputError& error) {
    example.sample.fault = error.what();
  }
  if (!example.sample.fault.empty()) {
    skips_.skip(example.sample.name, example.sample.fault);
  }
}

Loader::Chunk Loader::decode(Chunk chunk) const {
  for (Example& example : chunk) {
    try_to_prepare(example);
    while (!example.sample.fault.empty()) {
      std::optional<Sample> other = reader_->stand_in(example.next.item - 1, example.stand_ins);
      if (!other) {
        break;
      }
      if (++example.stand_ins > std::min(set_size_, kEnoughToAssess)) {
        throw InputError("no picture can be read: ", skips_.summary());
      }
      StopSignal::check();
      example.sample = std::move(*other);
      try_to_prepare(example);
    }
  }
  return chunk;
}

void Loader::count(const Example& example) {
  ++tried_;
  if ((example.sample.fault.empty() && example.stand_ins == 0) || !settings_.population) {
    return;
  }
  ++failed_;
  skips_.require_few(skips_.count(), *settings_.population);
  if (tried_ >= kEnoughToAssess) {
    skips_.require_few(failed_, tried_);
    if (failed_ == tried_ && example.stand_ins == 0) {
      throw InputError("no picture can be read: ", skips_.summary());
    }
  }
  StopSignal::check();
}

}  // namespace dalle
