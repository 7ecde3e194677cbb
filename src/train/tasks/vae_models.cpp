#include "train/tasks/vae_models.h"

#include "checkpoint/models.h"
#include "core/log.h"
#include "models/vae/lpips.h"
#include "models/vae/openai_vae.h"

namespace dalle {
namespace {

using Names = std::set<std::string>;

OptionValues gan_losses() {
  return {{"l1_loss", "true"}, {"lpips_weight", "1"}, {"disc_weight", "0.8"}};
}

// The defaults that each name brings. dalle-lightning's names have its values.
const Choices<OptionValues>& models() {
  static const Choices<OptionValues> table = [] {
    const auto vqgan = [](std::initializer_list<OptionValues> parts) {
      OptionValues all{{"hidden_dim", "128"}, {"emb_dim", "256"}};
      for (const OptionValues& part : parts) {
        all.insert(part.begin(), part.end());
      }
      return all;
    };
    const OptionValues averaged{{"quant_ema", "true"}};
    const OptionValues gumbel{{"quantiser", "logits"}};
    const OptionValues gan = gan_losses();
    return Choices<OptionValues>{
        {"dvae", {}},
        {"vqvae", vqgan({})},
        {"evqvae", vqgan({averaged})},
        {"gvqvae", vqgan({gumbel})},
        {"vqgan", vqgan({gan})},
        {"evqgan", vqgan({averaged, gan})},
        {"gvqgan", vqgan({gumbel, gan})},
        {"vqvae2", vqgan({averaged, {{"two_scales", "true"}}})},
        {"fsq", vqgan({{{"quantiser", "fsq"}}})},
        {"openai", {{"emb_dim", "128"}, {"quantiser", "logits"}, {"logit_laplace", "true"}}}};
  }();
  return table;
}

bool is_dvae(const TrainVaeOptions& options) {
  return options.model_name == DiscreteVae::kType;
}

bool is_openai(const TrainVaeOptions& options) {
  return options.model_name == OpenAiVae::kType;
}

bool is_vqgan(const TrainVaeOptions& options) {
  return !is_dvae(options) && !is_openai(options);
}

bool is_logits(QuantiserKind kind) {
  return kind == QuantiserKind::kLogits || kind == QuantiserKind::kProjectedLogits;
}

// The one that it was trained under, or else the plainest that fits.
std::string name_in(const Checkpoint& checkpoint) {
  const std::string& type = checkpoint.text("image_tokenizer_type");
  if (const OptionValues run = checkpoint.values("run"); run.contains("model")) {
    return run.at("model");
  }
  if (type != Vqgan::kType) {
    return type;
  }
  const auto network = options_from<VqganOptions>(checkpoint.values("image_tokenizer"));
  if (network.quantiser.kind == QuantiserKind::kScalar || is_logits(network.quantiser.kind)) {
    return is_logits(network.quantiser.kind) ? "gvqvae" : "fsq";
  }
  return network.two_scales ? "vqvae2" : "vqvae";
}

std::vector<int64_t> attention_levels(const std::vector<int64_t>& sides,
                                      const VqganOptions& network) {
  std::vector<int64_t> levels;
  for (int64_t level = 0; level <= network.shape.halvings(); ++level) {
    if (network.shape.network == NetworkKind::kTaming &&
        std::ranges::count(sides, network.image_size >> level) > 0) {
      levels.push_back(level);
    }
  }
  return levels;
}

// A run that has not begun has only the network's own settings. This adds the flags for them. Its
// name may change, to one for the same network with other losses.
OptionValues run_values(const Checkpoint& resumed, const TrainVaeOptions& options) {
  OptionValues run = resumed.values("run");
  run["model"] = name_in(resumed);
  if (options.vqgan.shape.decoder_res_blocks && run.contains("num_res_blocks")) {
    run.try_emplace("decoder_res_blocks", run.at("num_res_blocks"));
  }
  if (run.contains("blocks_per_group")) {
    run.insert({{"hidden_dim", run["encoder_dim"]}, {"num_res_blocks", run["blocks_per_group"]}});
  }
  if (run.contains("attn_resolutions") || resumed.text("image_tokenizer_type") != Vqgan::kType) {
    return run;
  }
  const auto network = options_from<VqganOptions>(resumed.values("image_tokenizer"));
  const QuantiserKind kind = options.vqgan.quantiser.kind;
  if (is_vqgan(options) && options.vqgan.two_scales == network.two_scales &&
      (kind == network.quantiser.kind || (is_logits(kind) && is_logits(network.quantiser.kind)))) {
    if (std::exchange(run["model"], options.model_name) != options.model_name) {
      std::erase_if(run, [](const auto& entry) { return gan_losses().contains(entry.first); });
    }
  }
  if (attention_levels(options.attn_resolutions, network) != network.shape.attn_levels) {
    std::vector<std::string> sides;
    sides.reserve(network.shape.attn_levels.size());
    for (const int64_t level : network.shape.attn_levels) {
      sides.push_back(std::to_string(network.image_size >> level));
    }
    run["attn_resolutions"] = sides.empty() ? "0" : join(sides, ",");
  } else {
    run["attn_resolutions"] = stored_values(options).at("attn_resolutions");
  }
  return run;
}

Names unused_options(const TrainVaeOptions& options) {
  const QuantiserKind kind =
      is_vqgan(options) ? options.vqgan.quantiser.kind : QuantiserKind::kLogits;
  Names unused;
  const auto unless = [&](bool used, const Names& names) {
    if (!used) {
      unused.insert(names.begin(), names.end());
    }
  };
  unless(is_dvae(options), {"num_layers", "num_resnet_blocks"});
  unless(!is_dvae(options), {"num_res_blocks"});
  unless(!is_openai(options) || options.freeze_encoder || options.clamp_loss,
         {"l1_loss", "smooth_l1_loss"});
  unless(is_vqgan(options),
         {"quantiser", "two_scales", "logit_laplace", "network", "ch_mult", "dropout"});
  unless(is_vqgan(options) && options.vqgan.shape.network == NetworkKind::kTaming,
         {"z_channels", "attn_resolutions"});
  unless(is_vqgan(options) && options.vqgan.shape.network == NetworkKind::kLight,
         {"decoder_res_blocks"});
  for (const QuantiserType& other : quantiser_types()) {
    for (const std::string& flag : split(other.flags, " ")) {
      unless(quantiser_type(kind).reads(flag), {flag});
    }
  }
  unless(options.perceptual.disc_weight > 0, {"disc_start", "disc_dim", "disc_layers"});
  return unused;
}

// Either of --fsq_levels and --num_tokens gives the other.
void settle_levels(TrainVaeOptions& options, const Names& chosen) {
  std::vector<int64_t>& levels = options.vqgan.quantiser.fsq_levels;
  if (levels.empty()) {
    levels = fsq_levels_for(options.model.num_tokens);
  } else if (!chosen.contains("num_tokens")) {
    constexpr int64_t kTooMany = int64_t{1} << 32;
    int64_t product = 1;
    for (const int64_t count : levels) {
      product = std::min(product * count, kTooMany);
    }
    declared(options).assign("num_tokens", std::to_string(product));
  }
}

VqganOptions vqgan_options(const TrainVaeOptions& options) {
  VqganOptions network = options.vqgan;
  network.image_size = options.model.image_size;
  network.image_width = options.model.image_width;
  network.transparent = options.model.transparent;
  network.quantiser.num_tokens = options.model.num_tokens;
  network.quantiser.emb_dim = options.model.emb_dim;
  network.shape.hidden_dim = options.model.hidden_dim;
  network.geometry();  // checks the levels
  network.shape.attn_levels = attention_levels(options.attn_resolutions, network);
  return network;
}

OpenAiVaeOptions openai_options(const TrainVaeOptions& options) {
  const DiscreteVaeOptions& sizes = options.model;
  const int64_t blocks = options.vqgan.shape.num_res_blocks;
  if (sizes.transparent || sizes.hidden_dim < 4 || sizes.hidden_dim > 1024 || blocks < 1 ||
      blocks > 16) {
    throw InputError(
        "--model openai takes a --hidden_dim of 4 to 1024, --num_res_blocks of 1 to 16, and no "
        "--transparent");
  }
  return {.image_size = sizes.image_size,
          .num_tokens = sizes.num_tokens,
          .blocks_per_group = blocks,
          .encoder_dim = sizes.hidden_dim,
          .decoder_dim = sizes.hidden_dim,
          .emb_dim = sizes.emb_dim,
          .image_width = sizes.image_width};
}

Footprint model_footprint(const TrainVaeOptions& options, const VaeLossOptions& loss) {
  if (is_openai(options)) {
    return footprint_of(openai_options(options), loss);
  }
  return is_dvae(options) ? footprint_of(options.model, loss)
                          : footprint_of(vqgan_options(options), loss);
}

}  // namespace

void declare_model_name(OptionSet& options, std::string& name) {
  std::vector<std::string> names;
  for (const auto& model : models()) {
    names.push_back(model.first);
  }
  const auto parse = [&name, names](const std::string& text) {
    name = ascii_lower(trim(text));
    if (std::ranges::count(names, name) == 0) {
      throw InputError("expected one of ", join(names, ", "), ", got '", text, "'");
    }
  };
  options.add({.name = "model",
               .help = concat("The tokenizer: ", join(names, ", "),
                              ". openai is the DALL-E paper's, and defaults to --emb_dim 128. All "
                              "others but dvae default to --hidden_dim 128 --emb_dim 256"),
               .placeholder = "NAME",
               .parse = parse,
               .text = [&name] { return name; }});
}

void settle_model_options(TrainVaeOptions& options, std::optional<Checkpoint>& resumed) {
  const Names chosen = chosen_options(options);
  const OptionSet flags = declared(options);
  const bool fine_tunes = resumed && !has_training_state(*resumed);
  if (resumed && !chosen.contains("model")) {
    flags.assign("model", name_in(*resumed));
  }
  if (fine_tunes) {
    log::info(concat("Training it as --model ", options.model_name));
    if (chosen.contains("image_size")) {
      set_image_size(*resumed, options.model.size());
    }
    // The codes that a few new pictures never use are not dead.
    options.codebook.revive_below =
        chosen.contains("revive_below") ? options.codebook.revive_below : 0;
  }
  for (const auto& [name, defaults] : models()) {
    for (const auto& [flag, value] : defaults) {
      if (name == options.model_name && !chosen.contains(flag)) {
        flags.assign(flag, value);
      }
    }
  }
  if (resumed) {
    flags.inherit(run_values(*resumed, options), chosen);
  } else if (is_vqgan(options) && options.vqgan.quantiser.kind == QuantiserKind::kScalar) {
    settle_levels(options, chosen);
  }
  for (const std::string& name : unused_options(options)) {
    if (chosen.contains(name)) {
      log::warn(concat("--", name, " has no effect with this --model and --quantiser"));
    }
  }
}

ImageGeometry settled_geometry(const TrainVaeOptions& options) {
  if (is_openai(options)) {
    return openai_options(options).geometry();
  }
  return is_dvae(options) ? options.model.geometry() : vqgan_options(options).geometry();
}

Footprint training_footprint(const TrainVaeOptions& options) {
  VaeLossOptions loss = options.loss;
  loss.recomputes = options.training.scaling.activation_checkpointing && !options.freeze_encoder;
  Footprint footprint = model_footprint(options, loss);
  if (options.perceptual.lpips_weight > 0) {
    footprint += lpips_footprint(options.model.size().mean_side());
  }
  if (options.perceptual.disc_weight > 0) {
    footprint += footprint_of(options.perceptual.discriminator, settled_geometry(options));
  }
  return footprint;
}

std::shared_ptr<TrainableTokenizer> make_trainable_tokenizer(const TrainVaeOptions& options) {
  if (is_dvae(options)) {
    return std::make_shared<DiscreteVae>(options.model);
  }
  if (is_openai(options)) {
    const auto model = std::make_shared<OpenAiVae>(openai_options(options));
    model->reset_parameters();
    return model;
  }
  return std::make_shared<Vqgan>(vqgan_options(options));
}

}  // namespace dalle
