#pragma once

#include "checkpoint/checkpoint.h"

namespace dalle {

// One of Adam's running means for one weight, flattened: in fp32 or in 8 bits, on the weight's
// device or offloaded.
//
// In 8 bits (after Dettmers et al. 2022), a block of 256 values shares its largest as a scale. A
// code is a root of the value's share of that, so small values keep their precision, and its
// rounding is dithered, so that changes far below one code still add up.
class Moment {
 public:
  static constexpr int64_t kBlock = 256;
  // Smaller weights would save little, and stay in fp32 on the device.
  static constexpr int64_t kLeastValues = 4096;

  enum class Kind : uint8_t { kMean, kSquare };

  struct Storage {
    bool in_8_bits = false;
    fs::path offload_folder;            // empty for none
    bool is_held = true;                // or else another rank has it, and this only its shape
    std::optional<int64_t> whole_size;  // if the weight is a shard of a larger one
  };

  Moment(const Tensor& weight, Kind kind, const Storage& storage);

  // Whether `read` gives the state itself, so that it needs no `write`.
  bool is_plain() const { return !codes_.defined() && !is_offloaded_; }

  // fp32 on the weight's device. `first` starts a block.
  Tensor read(int64_t first, int64_t count) const;
  // `rounding` is from rounding_at. Values that were only read come back unchanged.
  void write(int64_t first, const Tensor& values, const Tensor& rounding) const;
  // [kBlock] of thresholds, each of which covers (0, 1) evenly as the step, a scalar, goes on.
  static Tensor rounding_at(const Tensor& step);
  // After the last use in a step.
  void release() const;

  // What a checkpoint keeps of it: NAME, or NAME.codes and NAME.scales.
  std::map<std::string, Tensor> tensors(const std::string& name) const;
  static bool is_in(const Checkpoint& checkpoint, const std::string& name);
  // From either form.
  void load(const Checkpoint& checkpoint, const std::string& name) const;

 private:
  Tensor weight_;
  Kind kind_;
  int64_t whole_size_;
  bool is_offloaded_;
  Tensor values_;  // the weight's shape; or else these two
  Tensor codes_;   // [blocks, kBlock]
  Tensor scales_;  // [blocks, 1]
};

}  // namespace dalle
