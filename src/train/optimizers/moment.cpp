#include "train/optimizers/moment.h"

#include <numbers>
#include <ranges>

#include "runtime/memory.h"

namespace dalle {
namespace {

constexpr double kLargestMeanCode = 127;
constexpr double kLargestSquareCode = 255;

int64_t blocks_for(int64_t values) {
  return (values + Moment::kBlock - 1) / Moment::kBlock;
}

}  // namespace

Moment::Moment(const Tensor& weight, Kind kind, const Storage& storage)
    : weight_(weight.detach()),
      kind_(kind),
      whole_size_(storage.whole_size.value_or(weight.numel())),
      is_offloaded_(!storage.offload_folder.empty() && whole_size_ >= kLeastValues) {
  const auto zeros = [&](at::IntArrayRef shape, torch::ScalarType type) {
    const torch::TensorOptions options = weight_.options().dtype(type);
    if (!storage.is_held) {
      return torch::empty(shape, options.device(torch::kMeta));
    }
    return is_offloaded_ ? offloaded_zeros(shape, options, storage.offload_folder)
                         : torch::zeros(shape, options);
  };
  if (storage.in_8_bits && whole_size_ >= kLeastValues) {
    const int64_t blocks = blocks_for(weight.numel());
    codes_ = zeros({blocks, kBlock}, kind == Kind::kMean ? torch::kChar : torch::kByte);
    scales_ = zeros({blocks, 1}, torch::kFloat);
  } else {
    values_ = zeros(weight.sizes(), weight.scalar_type());
  }
}

Tensor Moment::read(int64_t first, int64_t count) const {
  const auto fetched = [&](const Tensor& stored) {
    return stored.to(weight_.device(), /*non_blocking=*/true);
  };
  if (values_.defined()) {
    return fetched(values_.view(-1).narrow(0, first, count));
  }
  const Tensor shares =
      fetched(codes_.narrow(0, first / kBlock, blocks_for(count))).to(torch::kFloat);
  if (kind_ == Kind::kMean) {
    shares.div_(kLargestMeanCode).mul_(shares.abs());
  } else {
    shares.div_(kLargestSquareCode).square_().square_();
  }
  return shares.mul_(fetched(scales_.narrow(0, first / kBlock, blocks_for(count))))
      .view(-1)
      .narrow(0, 0, count);
}

void Moment::write(int64_t first, const Tensor& values, const Tensor& rounding) const {
  const int64_t count = values.numel();
  if (values_.defined()) {
    values_.view(-1).narrow(0, first, count).copy_(values, /*non_blocking=*/true);
    return;
  }
  const int64_t blocks = blocks_for(count);
  const Tensor whole =
      (count % kBlock == 0 ? values : torch::constant_pad_nd(values, {0, blocks * kBlock - count}))
          .view({blocks, kBlock});
  const Tensor codes = whole.abs();
  const Tensor scales = codes.amax(1, /*keepdim=*/true);
  codes.div_(scales.clamp_min(std::numeric_limits<float>::min())).sqrt_();
  if (kind_ == Kind::kMean) {
    codes.mul_(kLargestMeanCode).add_(rounding).floor_().copysign_(whole);
  } else {
    // A square of 0 under a mean that is not 0 would make a step without bound.
    codes.sqrt_().mul_(kLargestSquareCode).add_(rounding).floor_().clamp_min_(1);
  }
  codes_.narrow(0, first / kBlock, blocks).copy_(codes.to(codes_.dtype()), /*non_blocking=*/true);
  scales_.narrow(0, first / kBlock, blocks).copy_(scales, /*non_blocking=*/true);
}

Tensor Moment::rounding_at(const Tensor& step) {
  // Clear of 0 and 1, where the error of reading a code could move it.
  constexpr double kMargin = 1e-3;
  const Tensor places = torch::arange(kBlock, step.options().dtype(torch::kDouble));
  return (places * std::numbers::sqrt2 + step.to(torch::kDouble) * std::numbers::phi)
      .frac()
      .clamp(kMargin, 1 - kMargin)
      .to(torch::kFloat);
}

void Moment::release() const {
  if (is_offloaded_) {
    std::ranges::for_each(tensors("") | std::views::values, release_offloaded);
  }
}

std::map<std::string, Tensor> Moment::tensors(const std::string& name) const {
  if (values_.defined()) {
    return {{name, values_}};
  }
  return {{name + ".codes", codes_}, {name + ".scales", scales_}};
}

bool Moment::is_in(const Checkpoint& checkpoint, const std::string& name) {
  return checkpoint.has_tensor(name) || checkpoint.has_tensor(name + ".codes");
}

void Moment::load(const Checkpoint& checkpoint, const std::string& name) const {
  const bool stored_in_8_bits = checkpoint.has_tensor(name + ".codes");
  const bool converts = stored_in_8_bits != codes_.defined();
  const Moment source =
      converts ? Moment(weight_, kind_, {.in_8_bits = stored_in_8_bits, .whole_size = whole_size_})
               : *this;
  for (const auto& [key, tensor] : source.tensors(name)) {
    checkpoint.load_tensor(key, tensor);
  }
  if (converts) {
    write(0, source.read(0, weight_.numel()), torch::full({kBlock}, 0.5, weight_.options()));
  }
  release();
}

}  // namespace dalle
