#include "checkpoint/checkpoint.h"

#include <nlohmann/json.hpp>
#include <torch/utils.h>
#include <xxhash.h>

#include "core/json_depth.h"
#include "runtime/memory.h"

namespace dalle {
namespace {

constexpr const char* kFormatName = "dalle-cpp";
constexpr const char* kChecksumKey = "checksum";
const Choices<CheckpointKind> kKindNames{{"vae", CheckpointKind::kVae},
                                         {"dalle", CheckpointKind::kDalle},
                                         {"clip", CheckpointKind::kClip},
                                         {"lora", CheckpointKind::kLora}};

// Of the content and not of the file's layout, so it survives a rewrite by another library.
class Checksum {
 public:
  explicit Checksum(const std::map<std::string, std::string>& metadata) {
    for (const auto& [key, text] : metadata) {
      if (key != kChecksumKey) {
        absorb(key);
        absorb(text);
      }
    }
  }

  // In the order of the names.
  void add(const std::string& name, const Tensor& tensor) {
    absorb(name);
    absorb(safetensors_type_name(tensor.scalar_type()));
    absorb(nlohmann::json(tensor.sizes().vec()).dump());
    absorb(raw_bytes(tensor));
  }

  std::string text() const { return std::to_string(hash_); }

 private:
  void absorb(std::string_view bytes) { hash_ = XXH64(bytes.data(), bytes.size(), hash_); }

  uint64_t hash_ = 0;
};

std::string checksum(const TensorFile& content, bool was_just_mapped = false) {
  Checksum sum(content.metadata);
  for (const auto& [name, tensor] : content.tensors) {
    sum.add(name, tensor);
    if (was_just_mapped) {
      release_mapped(tensor);
    }
  }
  return sum.text();
}

std::map<std::string, Tensor> tensors_of(const std::string& prefix,
                                         const torch::nn::Module& module) {
  std::map<std::string, Tensor> tensors;
  for (const auto& group : {module.named_parameters(), module.named_buffers()}) {
    for (const auto& item : group) {
      tensors[prefix + item.key()] = item.value();
    }
  }
  return tensors;
}

}  // namespace

std::string checkpoint_kind_name(CheckpointKind kind) {
  return choice_name(kKindNames, kind);
}

std::string trainer_name(CheckpointKind kind) {
  return checkpoint_kind_name(kind == CheckpointKind::kLora ? CheckpointKind::kDalle : kind);
}

Checkpoint::Checkpoint(CheckpointKind kind, fs::path source)
    : path_(std::move(source)),
      content_{.metadata = {{"format", kFormatName},
                            {"format_version", std::to_string(kFormatVersion)},
                            {"kind", checkpoint_kind_name(kind)}}} {}

Checkpoint Checkpoint::read(const fs::path& path) {
  Checkpoint checkpoint(path, read_safetensors(path));
  const auto& metadata = checkpoint.content_.metadata;
  if (!metadata.contains("format") || metadata.at("format") != kFormatName) {
    throw InputError(path, " is a safetensors file, but not a dalle-cpp checkpoint");
  }
  if (const std::string& version = checkpoint.text("format_version");
      version != std::to_string(kFormatVersion)) {
    throw InputError(path, " has format version ", version, " and this release reads version ",
                     kFormatVersion, ". Update dalle-cpp.");
  }
  if (checkpoint.text(kChecksumKey) != checksum(checkpoint.content_, /*was_just_mapped=*/true)) {
    throw InputError(path, " is damaged: its content does not match its checksum. Copy it again.");
  }
  return checkpoint;
}

Checkpoint Checkpoint::read(const fs::path& path, CheckpointKind kind) {
  Checkpoint checkpoint = read(path);
  checkpoint.require_kind(kind);
  return checkpoint;
}

CheckpointKind Checkpoint::kind() const {
  for (const auto& [name, kind] : kKindNames) {
    if (text("kind") == name) {
      return kind;
    }
  }
  throw InputError(path_, " is of the unknown kind '", text("kind"), "'. Update dalle-cpp.");
}

void Checkpoint::require_kind(CheckpointKind kind) const {
  if (this->kind() == CheckpointKind::kLora && kind != CheckpointKind::kLora) {
    throw InputError(path_, " is a LoRA, and a whole model is needed here. Name its base model, ",
                     "and give this as --lora. To train from both, first merge them with 'dalle "
                     "convert BASE OUTPUT --lora FILE'.");
  }
  if (this->kind() != kind && kind == CheckpointKind::kLora) {
    throw InputError(path_,
                     " is not a LoRA. train_dalle makes one from --init_from and --lora_rank.");
  }
  if (this->kind() != kind) {
    throw InputError(path_, " was written by train_", text("kind"),
                     has_text("imported_from") ? " or a similar tool" : "",
                     ", but a checkpoint from train_", checkpoint_kind_name(kind),
                     " is needed here");
  }
}

void Checkpoint::write_deferred(const fs::path& path) const {
  TensorFile layout = content_;
  layout.metadata[kChecksumKey] = std::to_string(std::numeric_limits<uint64_t>::max());
  SafetensorsWriter writer(path, layout);
  Checksum sum(layout.metadata);
  for (const auto& [name, held] : layout.tensors) {
    const Tensor tensor = (held.is_meta() ? deferred_.at(name).fetch() : held).cpu().contiguous();
    sum.add(name, tensor);
    writer.write(name, tensor);
  }
  layout.metadata[kChecksumKey] = sum.text();
  writer.commit(layout.metadata);
}

void Checkpoint::write(const fs::path& path) const {
  if (!deferred_.empty()) {
    write_deferred(path);
    return;
  }
  TensorFile content = content_;
  for (auto& [name, tensor] : content.tensors) {
    tensor = tensor.cpu().contiguous();
  }
  content.metadata[kChecksumKey] = checksum(content);
  write_safetensors(path, content);
}

void Checkpoint::put_text(const std::string& key, std::string text) {
  content_.metadata[key] = std::move(text);
}

void Checkpoint::put_values(const std::string& key, const OptionValues& values) {
  put_text(key, nlohmann::json(values).dump());
}

void Checkpoint::put_tensor(const std::string& name, const Tensor& tensor) {
  content_.tensors[name] = tensor.detach();
}

void Checkpoint::put_deferred(const std::string& name, Deferred tensor) {
  content_.tensors[name] =
      torch::empty(tensor.shape, torch::dtype(tensor.type).device(torch::kMeta));
  deferred_[name] = std::move(tensor);
}

void Checkpoint::put_module(const std::string& prefix, const torch::nn::Module& module) {
  for (const auto& [name, tensor] : tensors_of(prefix, module)) {
    put_tensor(name, tensor);
  }
}

void Checkpoint::copy_tensors() {
  for (auto& [name, tensor] : content_.tensors) {
    const bool is_shared = tensor.storage().use_count() > 1;
    tensor = tensor.to(torch::kCPU, tensor.scalar_type(), /*non_blocking=*/false, is_shared,
                       torch::MemoryFormat::Contiguous);
  }
}

const std::string& Checkpoint::text(const std::string& key) const {
  const auto found = content_.metadata.find(key);
  if (found == content_.metadata.end()) {
    throw InputError(path_, " is incomplete: its metadata lacks '", key, "'");
  }
  return found->second;
}

OptionValues Checkpoint::values(const std::string& key) const {
  try {
    const std::string& values = text(key);
    if (!is_shallow_json(values)) {
      throw InputError(path_, " is damaged: its metadata '", key, "' is nested too deeply");
    }
    return nlohmann::json::parse(values).get<OptionValues>();
  } catch (const nlohmann::json::exception&) {
    throw InputError(path_, " is damaged: its metadata '", key, "' cannot be read");
  }
}

const Tensor& Checkpoint::tensor(const std::string& name) const {
  if (!has_tensor(name)) {
    throw InputError(path_, " is incomplete: it lacks the tensor '", name, "'");
  }
  return content_.tensors.at(name);
}

const Tensor& Checkpoint::tensor_like(const std::string& name, const Tensor& destination) const {
  const Tensor& source = tensor(name);
  if (source.sizes() != destination.sizes()) {
    throw InputError(path_, " does not match its own config: '", name, "' is ", source.sizes(),
                     " instead of ", destination.sizes());
  }
  return source;
}

void Checkpoint::load_tensor(const std::string& name, const Tensor& destination) const {
  const torch::NoGradGuard no_grad;
  destination.copy_(tensor_like(name, destination));
}

void Checkpoint::load_module(const std::string& prefix, const torch::nn::Module& module) const {
  const auto destinations = tensors_of(prefix, module);
  for (const auto& [name, destination] : destinations) {
    load_tensor(name, destination);
  }
  refuse_other_tensors(prefix, destinations);
}

void Checkpoint::share_module(const std::string& prefix, const torch::nn::Module& module) const {
  const auto destinations = tensors_of(prefix, module);
  for (const auto& [name, destination] : destinations) {
    const Tensor& source = tensor_like(name, destination);
    if (!source.is_floating_point()) {
      throw InputError(path_, " has '", name, "' in ", source.scalar_type(),
                       ". Use weights that are not quantised, with --weights int8 if need be.");
    }
    const bool keeps_type = source.dim() > 1 && source.scalar_type() != torch::kDouble;
    destination.set_requires_grad(false);
    destination.set_data((keeps_type ? source : source.to(torch::kFloat)).contiguous());
  }
  refuse_other_tensors(prefix, destinations);
}

void Checkpoint::refuse_other_tensors(const std::string& prefix,
                                      const std::map<std::string, Tensor>& known) const {
  for (const auto& [name, unused] : content_.tensors) {
    if (name.starts_with(prefix) && !known.contains(name)) {
      throw InputError(path_, " does not match its own config: unexpected key '", name, "'");
    }
  }
}

}  // namespace dalle
