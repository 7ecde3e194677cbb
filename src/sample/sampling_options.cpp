#include "sample/sampling_options.h"

#include "kernels/decoding.h"
#include "ops/cpu_kernels.h"
#include "ops/gumbel.h"
#include "sample/logit_filters.h"

namespace dalle {

void SamplingOptions::declare(OptionSet& options) {
  options.begin_group("Sampling", Lifetime::kInvocation);
  options.add("temperature", temperature, {0, 100}, "Softmax temperature; 0 is greedy");
  options.add(
      "top_k", top_k, {0, 1e9},
      "From 0 to 1, the fraction of all logits to drop (1 is greedy); above 1, how many to keep");
  options.add("top_p", top_p, {0, 1}, "Nucleus sampling: the probability mass to keep");
  options.add(
      "cond_scale", cond_scale, {0, 100},
      "Classifier-free guidance scale; 1 is off. Needs a model trained with --null_cond_prob");
  options.add("cond_ramp", cond_ramp, {0, 1},
              "Guidance schedule: the scale rises from 1 over this share of the picture");
  options.add("lookahead", lookahead, {1, kMaxStepTokens},
              "Tokens to try in each pass; 1 is off. The same picture, sooner (default: adaptive)");
}

void SamplingOptions::validate() const {
  top_k_count(top_k, 1);
}

double SamplingOptions::cond_scale_at(double share) const {
  return share < cond_ramp ? std::lerp(1, cond_scale, share / cond_ramp) : cond_scale;
}

int64_t SamplingOptions::kept_count(const ImageTokenModel& model) const {
  constexpr double kGreedyTemperature = 1e-20;  // dividing by less could overflow
  return temperature < kGreedyTemperature ? 1 : top_k_count(top_k, model.sizes().logits);
}

OptionValues SamplingOptions::values() const {
  SamplingOptions copy = *this;
  const OptionSet options = declared(copy);
  OptionValues values;
  for (const Option& option : options.options()) {
    values[option.name] = option.text();
  }
  values.erase("lookahead");
  return values;
}

void SamplingOptions::inherit(const OptionValues& defaults, const std::set<std::string>& given) {
  const OptionValues own = values();
  const OptionValues usual = SamplingOptions().values();
  for (const auto& [name, text] : defaults) {
    if (!given.contains(name) && own.at(name) == usual.at(name)) {
      declared(*this).assign(name, text);
    }
  }
}

OptionValues parse_sampling_defaults(const std::vector<std::string>& items) try {
  const OptionValues known = SamplingOptions().values();
  OptionValues values;
  for (const std::string& item : items) {
    const std::vector<std::string> parts = split(item, "=");
    if (parts.size() != 2 || !known.contains(parts[0])) {
      throw InputError(
          "expected temperature, top_k, top_p, cond_scale or cond_ramp with a value, as in "
          "cond_scale=2, got '",
          item, "'");
    }
    values[parts[0]] = parts[1];
  }
  options_from<SamplingOptions>(values).validate();
  return values;
} catch (const InputError& error) {
  throw InputError("--sampling_defaults: ", error.what());
}

Tensor draw_token(const Tensor& logits, const ImageTokenModel& model,
                  const SamplingOptions& options, const NoiseKey& noise) {
  const int64_t kept = options.kept_count(model);
  if (kept == 1 || !suits_cpu_kernels(logits)) {
    return plain_draw_token(logits, model, options, noise);
  }
  return gumbel_draw(logits, options.temperature,
                     {.count = kept, .mass = static_cast<float>(options.top_p)}, noise);
}

Tensor plain_draw_token(const Tensor& logits, const ImageTokenModel& model,
                        const SamplingOptions& options, const NoiseKey& noise) {
  const int64_t kept = options.kept_count(model);
  if (kept == 1) {
    return logits.argmax(-1);
  }
  const Tensor filtered =
      keep_top_p(keep_top_k(logits.to(torch::kFloat), kept) / options.temperature, options.top_p);
  return (filtered + gumbel_noise(noise, logits.sizes().slice(1), logits.device())).argmax(-1);
}

}  // namespace dalle
