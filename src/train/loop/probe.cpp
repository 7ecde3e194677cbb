#include "train/loop/probe.h"

#include "core/log.h"

namespace dalle {
namespace {

// Apart from the training batches, whose losses fall just because they were learned from.
std::vector<Batch> load_samples(const TrainingData& data, LoaderSettings settings, uint64_t seed) {
  constexpr int64_t kSamples = 16;
  settings.batch_size =
      std::min(std::max(settings.batch_size, data.shared_batch().share().rows()), kSamples);
  settings.fit = data.fit();
  SkipLog unreported({.most_warnings = -1});
  Loader loader(data.training(), {.shuffle_seed = derive_seed(seed, "probe")}, settings,
                unreported);
  std::vector<Batch> samples;
  std::optional<Batch> batch;
  for (int64_t count = 0; count < kSamples && (batch = loader.next());
       count += settings.batch_size) {
    samples.push_back(std::move(*batch));
  }
  return samples;
}

}  // namespace

Probe::Probe(ProbedTask& task, Engine& engine, const TrainingData& data, const RunSetup& setup)
    : task_(task), engine_(engine), ranks_(*setup.ranks) {
  ranks_.with_barrier([&] {
    if (ranks_.is_rank_zero()) {
      samples_ = load_samples(data, task.probe_settings(), setup.seed);
    }
  });
}

// A failure, as for lack of memory, must not stand between a run and its save.
std::optional<double> Probe::measure_alone(int64_t step) const {
  try {
    double mean = 0;
    engine_.without_learning([&] {
      task_.set_step(step);
      for (const Batch& batch : samples_) {
        mean += task_.probe(batch) / static_cast<double>(samples_.size());
      }
    });
    return mean;
  } catch (const RankLost&) {
    throw;
  } catch (const std::exception& error) {
    log::warn(concat("cannot check the weights of step ", step, ": ", first_line(error.what())));
    return std::nullopt;
  }
}

std::optional<double> Probe::measure(int64_t step) const {
  std::optional<double> own;
  engine_.on_rank_zero([&] { own = measure_alone(step); });
  const Tensor shared =
      ranks_.gather(torch::tensor({own ? 1.0 : 0.0, own.value_or(0)}, torch::kDouble))[0];
  return shared[0].item<double>() == 1 ? std::optional(shared[1].item<double>()) : std::nullopt;
}

}  // namespace dalle
