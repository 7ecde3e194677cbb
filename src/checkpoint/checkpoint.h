#pragma once

#include <torch/nn/module.h>

#include "checkpoint/safetensors.h"
#include "core/options.h"

namespace dalle {

enum class CheckpointKind : uint8_t { kVae, kDalle, kClip, kLora };

// "vae", "dalle", "clip" or "lora".
std::string checkpoint_kind_name(CheckpointKind kind);
// What follows "train_" in the name of the program that writes it.
std::string trainer_name(CheckpointKind kind);

// Our checkpoint: a safetensors file with a version, a kind and a checksum. docs/formats.md
// describes the format. Whatever is missing or does not fit is an InputError that names the file.
class Checkpoint {
 public:
  static constexpr int kFormatVersion = 1;

  // An empty one. Errors name `source`.
  explicit Checkpoint(CheckpointKind kind, fs::path source = {});
  static Checkpoint read(const fs::path& path);
  static Checkpoint read(const fs::path& path, CheckpointKind kind);
  void write(const fs::path& path) const;

  void put_text(const std::string& key, std::string text);
  void put_values(const std::string& key, const OptionValues& values);
  // Keeps a reference, not a copy, until `write`.
  void put_tensor(const std::string& name, const Tensor& tensor);
  void put_module(const std::string& prefix, const torch::nn::Module& module);
  // A tensor whose values `write` fetches, and drops before it fetches the next.
  struct Deferred {
    std::vector<int64_t> shape;
    torch::ScalarType type = torch::kFloat;
    std::function<Tensor()> fetch;
    bool is_finite = true;
  };
  void put_deferred(const std::string& name, Deferred tensor);
  // `tensors` has these on the meta device.
  const std::map<std::string, Deferred>& deferred() const { return deferred_; }
  // Replaces each reference by a copy on the CPU, so that the originals may change.
  void copy_tensors();

  CheckpointKind kind() const;
  void require_kind(CheckpointKind kind) const;
  const std::map<std::string, Tensor>& tensors() const { return content_.tensors; }
  bool has_text(const std::string& key) const { return content_.metadata.contains(key); }
  const std::string& text(const std::string& key) const;
  OptionValues values(const std::string& key) const;
  bool has_tensor(const std::string& name) const { return content_.tensors.contains(name); }
  const Tensor& tensor(const std::string& name) const;
  // These copy into tensors that already have the right shapes. A module must take every tensor
  // under its prefix.
  void load_tensor(const std::string& name, const Tensor& destination) const;
  void load_module(const std::string& prefix, const torch::nn::Module& module) const;
  // The same without copies: the module's matrices become the checkpoint's, in their own type, and
  // all its weights are frozen.
  void share_module(const std::string& prefix, const torch::nn::Module& module) const;

  const fs::path& path() const { return path_; }

 private:
  const Tensor& tensor_like(const std::string& name, const Tensor& destination) const;
  void write_deferred(const fs::path& path) const;
  void refuse_other_tensors(const std::string& prefix,
                            const std::map<std::string, Tensor>& known) const;
  Checkpoint(fs::path path, TensorFile content)
      : path_(std::move(path)), content_(std::move(content)) {}

  fs::path path_;
  TensorFile content_;
  std::map<std::string, Deferred> deferred_;
};

}  // namespace dalle
