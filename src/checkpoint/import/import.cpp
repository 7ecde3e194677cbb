#include "dalle/checkpoint/import/import.h"

#include <yaml-cpp/yaml.h>

#include "dalle/core/files.h"
#include "dalle/text/unicode.h"
#include "image_tokenizers.h"
#include "transformer.h"

namespace dalle {
namespace {

namespace fs = std::filesystem;
using Kind = PickleValue::Kind;

constexpr uint64_t kMaxSmallFileBytes = 1 << 20;

int64_t configured_resolution(const fs::path& config) {
  try {
    const YAML::Node model = YAML::Load(read_file(config, kMaxSmallFileBytes))["model"]["params"];
    const YAML::Node vqgan =
        model["first_stage_config"] ? model["first_stage_config"]["params"] : model;
    return vqgan["ddconfig"]["resolution"].as<int64_t>();
  } catch (const YAML::Exception&) {
    throw InputError(config, " is not a VQGAN's YAML, with model.params.ddconfig.resolution");
  }
}

// The name of the other half's file, from this one's.
fs::path openai_partner(const fs::path& path, const std::string& half, const std::string& other) {
  std::string name = path.filename();
  const size_t place = name.rfind(half);
  return path.parent_path() /
         (place == std::string::npos ? other + ".pkl" : name.replace(place, half.size(), other));
}

bool is_openai_encoder(const StateDict& half) {
  return half.at("blocks.input.w", 4).size(1) == 3;
}

// Under the names that DALLE-pytorch gives the two halves.
StateDict both_openai_halves(const fs::path& path, const StateDict& given) {
  const bool is_encoder = is_openai_encoder(given);
  const std::string half = is_encoder ? "encoder" : "decoder";
  const std::string other = is_encoder ? "decoder" : "encoder";
  const fs::path partner = openai_partner(path, half, other);
  StateDict found;
  try {
    TorchFile file(map_file(partner));
    found = file.state_dict(file.root());
    if (is_openai_encoder(found) == is_encoder) {
      throw InputError("that is another ", half);
    }
  } catch (const InputError& error) {
    throw InputError("it is the ", half, " of OpenAI's VAE, and needs the ", other, " at ", partner,
                     ": ", error.what());
  }
  StateDict both;
  for (const auto& [prefix, weights] :
       {std::pair(half.substr(0, 3), given), std::pair(other.substr(0, 3), found)}) {
    for (const auto& [name, weight] : weights.tensors) {
      both.add(concat(prefix, ".", name), weight);
    }
  }
  return both;
}

// Where a file keeps what.
struct Contents {
  const PickleValue& weights;
  const PickleValue& settings;
  std::string maker;
  bool from_lightning = false;
};

Contents find_contents(const PickleValue& root) {
  if (!root["state_dict"].is_none()) {
    const PickleValue& arguments = root["hyper_parameters"]["args"];
    return {.weights = root["state_dict"],
            .settings = arguments.is_none() ? root["hparams"] : arguments,
            .maker = arguments.is_none() ? "taming-transformers" : "dalle-lightning",
            .from_lightning = !arguments.is_none()};
  }
  if (!root["module"].is_none()) {
    return {.weights = root["module"],
            .settings = root["hparams"],
            .maker = "DALLE-pytorch and DeepSpeed"};
  }
  if (!root["weights"].is_none()) {
    const std::string version = drop_invalid_utf8(root["version"].text.substr(0, 20));
    return {.weights = root["weights"],
            .settings = root["hparams"],
            .maker = concat("DALLE-pytorch", version.empty() ? "" : " ", version)};
  }
  return {.weights = root, .settings = root["hparams"], .maker = "a bare state dict"};
}

// ZeRO's stage 3 leaves a placeholder of one element or none for every weight.
void refuse_zero_shard(const PickleValue& root, const StateDict& weights) {
  const bool placeholders = std::ranges::any_of(weights.tensors, [](const auto& entry) {
    return entry.first.ends_with("to_logits.1.weight") && entry.second.numel() <= 1;
  });
  if (placeholders || (weights.tensors.empty() && !root["optimizer_state_dict"].is_none())) {
    throw InputError(
        "it is a DeepSpeed ZeRO shard, not a whole model. Join the shards with "
        "DeepSpeed's zero_to_fp32.py, then run 'dalle convert' on the result");
  }
}

Checkpoint import_lone_tokenizer(const fs::path& path, const StateDict& weights,
                                 const Contents& contents, const ImportOptions& options) {
  TokenizerClues clues{.is_gumbel = contents.settings["model"].text.starts_with("gvq")};
  for (const char* key : {"resolution", "img_size", "image_size"}) {
    if (contents.settings[key].kind == Kind::kInteger) {
      clues.image_size = contents.settings[key].integer;
    }
  }
  if (!options.vqgan_config.empty()) {
    clues.image_size = configured_resolution(options.vqgan_config);
  }
  Checkpoint checkpoint(CheckpointKind::kVae, path);
  import_image_tokenizer(weights, clues, checkpoint);
  checkpoint.put_values("run", checkpoint.values("image_tokenizer"));
  return checkpoint;
}

Checkpoint import_contents(const fs::path& path, TorchFile& file, Contents contents,
                           const ImportOptions& options) {
  const PickleValue& root = file.root();
  StateDict weights = file.state_dict(contents.weights);
  if (weights.has_prefix("module.")) {
    weights = weights.under("module.");  // saved through DataParallel
  }
  refuse_zero_shard(root, weights);
  if (weights.has("blocks.input.w")) {
    weights = both_openai_halves(path, weights);
    contents.maker = "OpenAI's DALL-E";
  }

  Checkpoint checkpoint(CheckpointKind::kDalle, path);
  if (is_transformer(weights)) {
    import_transformer(file,
                       {.weights = weights,
                        .settings = contents.settings,
                        .optimizer_state = root["opt_state"],
                        .version = root["version"].text,
                        .from_lightning = contents.from_lightning,
                        .overrides = options.transformer},
                       checkpoint);
  } else if (is_image_tokenizer(weights)) {
    checkpoint = import_lone_tokenizer(path, weights, contents, options);
  } else {
    throw InputError("it is a PyTorch file, but holds no DALL-E transformer or image tokenizer");
  }
  checkpoint.put_text("imported_from", concat(contents.maker, ", in PyTorch's ",
                                              file.is_legacy() ? "legacy" : "zip", " container"));
  return checkpoint;
}

}  // namespace

Checkpoint import_checkpoint(const fs::path& path, const torch::Tensor& bytes,
                             const ImportOptions& options) {
  try {
    TorchFile file(bytes);
    if (file.root()["weights"].kind == Kind::kString) {
      throw InputError("it is the auxiliary file of a DeepSpeed run. Pass its folder instead");
    }
    return import_contents(path, file, find_contents(file.root()), options);
  } catch (const InputError& error) {
    throw InputError("cannot import ", path, ": ", error.what());
  }
}

fs::path checkpoint_in_folder(const fs::path& folder) {
  const fs::path latest =
      fs::exists(folder / "latest") ? trim(read_file(folder / "latest", kMaxSmallFileBytes)) : "";
  for (const fs::path& file :
       {folder / "encoder.pkl", folder / latest / "mp_rank_00_model_states.pt",
        folder / latest / "zero_pp_rank_0_mp_rank_00_model_states.pt"}) {
    if (fs::exists(file)) {
      return file;
    }
  }
  std::vector<std::string> ours;
  for (const char* name : {"vae.safetensors", "dalle.safetensors", "clip.safetensors"}) {
    if (fs::exists(folder / name)) {
      ours.push_back(concat(folder / name));
    }
  }
  throw InputError(folder, " is a folder. Name the checkpoint in it", ours.empty() ? "" : ": ",
                   join(ours, " or "), ".");
}

}  // namespace dalle
