#include "dalle/ops/convolution.h"

#include "autograd.h"
#include "dalle/kernels/cpu/winograd.h"

namespace dalle {
namespace {

using enum WinogradSide;

// One layer's steps. "Input" and "output" are those of the convolution that is not transposed,
// whose weight has the same shape, [outputs, inputs, size, size].
class Winograd {
 public:
  Winograd(const Tensor& x, const Tensor& weight, bool transposed)
      : shape_(weight.sizes().vec()),
        filter_(shape_[2] == 3 ? WinogradFilter::kSame3 : WinogradFilter::kHalving4),
        stride_(shape_[2] == 3 ? 1 : 2),
        taps_(shape_[2] / stride_),
        height_(transposed ? x.size(2) : x.size(2) / stride_),
        width_(transposed ? x.size(3) : x.size(3) / stride_) {}

  // [points, outputs, phases * inputs]
  Tensor filter_to_points(const Tensor& weight) const {
    const Tensor by_tap = weight.reshape({shape_[0], shape_[1], taps_, stride_, taps_, stride_})
                              .permute({2, 4, 0, 3, 5, 1})
                              .reshape({taps_ * taps_, -1});
    return filter_matrix().mm(by_tap).view({layout(kInput, 1).points(), shape_[0], -1});
  }

  // The transpose.
  Tensor points_to_filter(const Tensor& points) const {
    return filter_matrix()
        .t()
        .mm(points.flatten(1))
        .view({taps_, taps_, shape_[0], stride_, stride_, shape_[1]})
        .permute({2, 5, 0, 3, 1, 4})
        .reshape(shape_);
  }

  // `images` is [batch, height, width, channels].
  Tensor to_points(const Tensor& images, WinogradSide side) const {
    const WinogradLayout from = layout(side, images.size(0));
    Tensor points = torch::empty({from.points(), from.tiles(), from.phases() * from.channels});
    images_to_points(from, floats_of(images), floats_of(points));
    return points;
  }

  // Multiplies the other side's points by the filter's, and writes the images of `side`.
  void write_images(const Tensor& points, const Tensor& filter, const Tensor& bias,
                    WinogradSide side, const Tensor& images) const {
    points_to_images(layout(side, images.size(0)),
                     floats_of(points.bmm(side == kOutput ? filter.mT() : filter)), floats_of(bias),
                     floats_of(images));
  }

  // [batch, channels, height, width], with the channels last in memory.
  Tensor empty_images(int64_t batch, WinogradSide side) const {
    const WinogradLayout size = layout(side, batch);
    return torch::empty({batch, size.channels, size.height, size.width}, torch::kFloat,
                        torch::MemoryFormat::ChannelsLast);
  }

  // The images of a batch in groups, as [count, height, width, channels]. A group's points should
  // stay in the cache, but each group reads the whole filter.
  std::vector<Tensor> groups(const Tensor& images, const Tensor& filter) const {
    constexpr int64_t kCachedFloats = 1 << 20;
    const WinogradLayout one = layout(kInput, 1);
    const int64_t floats = one.points() * one.tiles() * (filter.size(1) + filter.size(2));
    const int64_t size = std::max<int64_t>(1, std::max(kCachedFloats, 3 * filter.numel()) / floats);
    return images.permute({0, 2, 3, 1})
        .contiguous()
        .tensor_split((images.size(0) + size - 1) / size);
  }

 private:
  WinogradLayout layout(WinogradSide side, int64_t batch) const {
    const int64_t scale = side == kInput ? stride_ : 1;
    return {.filter = filter_,
            .side = side,
            .batch = batch,
            .height = height_ * scale,
            .width = width_ * scale,
            .channels = shape_[side == kInput ? 1 : 0]};
  }

  // [points, taps * taps]
  Tensor filter_matrix() const {
    const Tensor axis =
        torch::tensor(winograd_filter_matrix(filter_), torch::kDouble).view({-1, taps_});
    return axis.kron(axis).to(torch::kFloat);
  }

  std::vector<int64_t> shape_;
  WinogradFilter filter_;
  int64_t stride_;
  int64_t taps_;    // along one axis of one phase
  int64_t height_;  // of the output
  int64_t width_;
};

struct WinogradConvolution : torch::autograd::Function<WinogradConvolution> {
  static Tensor forward(AutogradContext* context, const Tensor& x, const Tensor& weight,
                        const Tensor& bias, bool transposed) {
    const Winograd steps(x, weight, transposed);
    const auto [from, to] = transposed ? std::pair(kOutput, kInput) : std::pair(kInput, kOutput);
    const Tensor filter = steps.filter_to_points(weight);
    Tensor result = steps.empty_images(x.size(0), to);
    const std::vector<Tensor> inputs = steps.groups(x, filter);
    const std::vector<Tensor> results = steps.groups(result, filter);
    for (size_t group = 0; group < inputs.size(); ++group) {
      steps.write_images(steps.to_points(inputs[group], from), filter, bias, to, results[group]);
    }
    context->save_for_backward({x, weight, filter});
    context->saved_data["transposed"] = transposed;
    return result;
  }

  static variable_list backward(AutogradContext* context, const variable_list& upstream) {
    const variable_list saved = context->get_saved_variables();
    const Tensor& x = saved[0];
    const Tensor& filter = saved[2];
    const bool transposed = context->saved_data["transposed"].toBool();
    const Winograd steps(x, saved[1], transposed);
    const auto [from, to] = transposed ? std::pair(kOutput, kInput) : std::pair(kInput, kOutput);

    const bool of_input = context->needs_input_grad(0);
    const bool of_weights = context->needs_input_grad(1) || context->needs_input_grad(2);
    const Tensor x_grad = steps.empty_images(x.size(0), from);
    const Tensor no_bias = torch::zeros({x.size(1)});
    const Tensor filter_grad = torch::empty_like(filter);
    const Tensor bias_grad = torch::zeros({upstream[0].size(1)});
    const std::vector<Tensor> inputs = steps.groups(x, filter);
    const std::vector<Tensor> input_grads = steps.groups(x_grad, filter);
    const std::vector<Tensor> result_grads = steps.groups(upstream[0], filter);
    for (size_t group = 0; group < inputs.size(); ++group) {
      const Tensor grad = steps.to_points(result_grads[group], to);
      if (of_input) {
        steps.write_images(grad, filter, no_bias, from, input_grads[group]);
      }
      if (of_weights) {
        const Tensor input = steps.to_points(inputs[group], from);
        filter_grad.baddbmm_((transposed ? input : grad).mT(), transposed ? grad : input,
                             group == 0 ? 0 : 1);
        bias_grad.add_(column_sums(result_grads[group]));
      }
    }
    return {of_input ? x_grad : Tensor(),
            of_weights ? steps.points_to_filter(filter_grad) : Tensor(), bias_grad, Tensor()};
  }

  // LibTorch's sum is several times slower with so few columns.
  static Tensor column_sums(const Tensor& images) {
    const Tensor pixels = images.flatten(0, 2);
    return pixels.t().mv(torch::ones({pixels.size(0)}));
  }
};

}  // namespace

bool suits_winograd(const Tensor& x, const Convolution& filter) {
  constexpr int64_t kLeastChannels = 16;
  const Tensor& weight = filter.weight;
  if (!suits_cpu_kernels(x) || x.dim() != 4 || !filter.bias.defined() || filter.padding != 1 ||
      filter.stride > 2 || weight.size(2) != filter.stride + 2 ||
      weight.size(3) != weight.size(2) || x.size(1) != weight.size(filter.transposed ? 0 : 1) ||
      filter.bias.numel() != weight.size(filter.transposed ? 1 : 0)) {
    return false;
  }
  const int64_t shrink = filter.transposed ? 1 : filter.stride;
  return std::min(weight.size(0), weight.size(1)) >= kLeastChannels && x.size(2) % shrink == 0 &&
         x.size(3) % shrink == 0 && std::min(x.size(2), x.size(3)) / shrink >= kWinogradTile;
}

Tensor convolve(const Tensor& x, const Convolution& filter) {
  if (suits_winograd(x, filter)) {
    return WinogradConvolution::apply(x, filter.weight, filter.bias, filter.transposed);
  }
  const bool pointwise = filter.weight.size(2) * filter.weight.size(3) == 1 && filter.stride == 1 &&
                         filter.padding == 0 && !filter.transposed;
  if (pointwise && suits_cpu_kernels(x)) {
    return torch::linear(x.permute({0, 2, 3, 1}).contiguous(), filter.weight.flatten(1),
                         filter.bias)
        .permute({0, 3, 1, 2});
  }
  return plain_convolve(x, filter);
}

Tensor plain_convolve(const Tensor& x, const Convolution& filter) {
  return filter.transposed
             ? torch::conv_transpose2d(x, filter.weight, filter.bias, filter.stride, filter.padding)
             : torch::conv2d(x, filter.weight, filter.bias, filter.stride, filter.padding);
}

}  // namespace dalle
