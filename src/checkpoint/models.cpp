#include "checkpoint/models.h"

#include "checkpoint/text_encoder.h"
#include "models/janus/janus.h"
#include "models/vae/discrete_vae.h"
#include "models/vae/openai_vae.h"
#include "models/vae/vqgan.h"

namespace dalle {
namespace {

constexpr const char* kLayoutName = "sparse_layout";

BlockLayout load_layout(const Checkpoint& checkpoint) {
  if (!checkpoint.has_tensor(kLayoutName)) {
    return {};
  }
  const Tensor& stored = checkpoint.tensor(kLayoutName);
  if (stored.dim() != 2 || stored.size(0) != stored.size(1) ||
      stored.scalar_type() != torch::kByte) {
    throw InputError(checkpoint.path(), " is damaged: '", kLayoutName,
                     "' is not a square of bytes");
  }
  const std::string_view bytes = raw_bytes(stored);
  return {.blocks = static_cast<int>(stored.size(0)), .allowed = {bytes.begin(), bytes.end()}};
}

void put_frozen_parts(Checkpoint& checkpoint, const ImageTokenModel& model) {
  const auto& dalle = dynamic_cast<const Transformer&>(model);
  if (const auto& encoder = dalle.options().text_encoder) {
    put_text_encoder(checkpoint, *encoder);
  }
  if (dalle.sparse_layout().blocks > 0) {
    put_sparse_layout(checkpoint, dalle.sparse_layout());
  }
}

// Settings that a model refuses came from the file, not from the user's flags.
template <class Build>
auto built_from(const Checkpoint& checkpoint, const Build& build) {
  try {
    return build();
  } catch (const InputError& error) {
    throw InputError("cannot build the model in ", checkpoint.path(), ": ", error.what());
  }
}

using ModelOptions = std::optional<TransformerOptions>;

std::shared_ptr<ImageTokenModel> load_dalle_model(const Checkpoint& checkpoint,
                                                  const Dalle& tokenizers,
                                                  const ModelOptions& options) {
  Dalle model = tokenizers;
  load_transformer(checkpoint, model, options);
  return model.transformer;
}

int64_t dalle_text_tokens(const Checkpoint& checkpoint) {
  if (checkpoint.has_text("text_encoder")) {
    return stored_text_tokenizer(checkpoint)->vocabulary_size();
  }
  return checkpoint.tensor("transformer.text_head.bias").numel() -
         options_from<TransformerOptions>(checkpoint.values("transformer")).text_seq_len;
}

JanusOptions janus_options(const Checkpoint& checkpoint) {
  return options_from<JanusOptions>(checkpoint.values("transformer"));
}

std::shared_ptr<ImageTokenModel> load_janus(const Checkpoint& checkpoint, const Dalle& tokenizers,
                                            const ModelOptions& /*options*/) {
  auto model = built_from(checkpoint, [&] {
    return std::make_shared<Janus>(janus_options(checkpoint), tokenizers.token_space());
  });
  checkpoint.share_module("transformer.", *model);
  return model;
}

struct Family {
  std::string_view name;
  void (*put)(Checkpoint&, const ImageTokenModel&);  // what is neither a setting nor a weight
  std::shared_ptr<ImageTokenModel> (*load)(const Checkpoint&, const Dalle&, const ModelOptions&);
  int64_t (*text_tokens)(const Checkpoint&);
};

constexpr std::array kFamilies{
    Family{Transformer::kFamily, put_frozen_parts, load_dalle_model, dalle_text_tokens},
    Family{Janus::kFamily, [](Checkpoint& /*to*/, const ImageTokenModel& /*model*/) {}, load_janus,
           [](const Checkpoint& from) { return janus_options(from).vocab_size; }},
};

std::string family_name(const Checkpoint& checkpoint) {
  return checkpoint.has_text("family") ? checkpoint.text("family")
                                       : std::string(Transformer::kFamily);
}

const Family& family_of(const Checkpoint& checkpoint) {
  const auto* family = std::ranges::find(kFamilies, family_name(checkpoint), &Family::name);
  if (family == kFamilies.end()) {
    throw InputError(checkpoint.path(), " holds a model of the family '", family_name(checkpoint),
                     "', which this release does not know. Use a newer one.");
  }
  return *family;
}

// So that a few bytes of settings cannot ask for a huge model. A smaller mismatch is left to the
// loading of the weights, which can name the tensor.
void require_backed(const Checkpoint& checkpoint, double parameters) {
  constexpr double kSlack = 1 << 26;
  double stored = 0;
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    stored += static_cast<double>(tensor.numel());
  }
  if (parameters > stored + kSlack) {
    throw InputError("its settings describe ", parameters, " parameters, and it holds ", stored);
  }
}

double image_tokenizer_parameters(const std::string& type, const OptionValues& settings) {
  if (type == DiscreteVae::kType) {
    return footprint_of(options_from<DiscreteVaeOptions>(settings), {}).parameters;
  }
  if (type == OpenAiVae::kType) {
    return footprint_of(options_from<OpenAiVaeOptions>(settings), {}).parameters;
  }
  return type == Vqgan::kType ? footprint_of(options_from<VqganOptions>(settings), {}).parameters
                              : 0;
}

}  // namespace

void put_image_tokenizer(Checkpoint& checkpoint, const ImageTokenizer& tokenizer) {
  checkpoint.put_text("image_tokenizer_type", tokenizer.type());
  checkpoint.put_values("image_tokenizer", tokenizer.settings());
  checkpoint.put_module("image_tokenizer.", tokenizer);
}

std::shared_ptr<ImageTokenizer> load_image_tokenizer(const Checkpoint& checkpoint) {
  if (checkpoint.kind() == CheckpointKind::kClip) {
    throw InputError(checkpoint.path(), " is a CLIP, which has no image tokenizer");
  }
  if (checkpoint.kind() == CheckpointKind::kLora) {
    checkpoint.require_kind(CheckpointKind::kDalle);
  }
  auto tokenizer = built_from(checkpoint, [&] {
    const std::string& type = checkpoint.text("image_tokenizer_type");
    const OptionValues settings = checkpoint.values("image_tokenizer");
    require_backed(checkpoint, image_tokenizer_parameters(type, settings));
    return make_image_tokenizer(type, settings);
  });
  checkpoint.load_module("image_tokenizer.", *tokenizer);
  return tokenizer;
}

void set_image_size(Checkpoint& checkpoint, ImageSize size) {
  for (const char* key : {"image_tokenizer", "run"}) {
    OptionValues settings = checkpoint.values(key);
    settings["image_size"] = size.text();
    checkpoint.put_values(key, settings);
  }
}

void replace_image_decoder(Checkpoint& checkpoint, const Checkpoint& tuned) {
  const auto own = load_image_tokenizer(checkpoint);
  const auto other = load_image_tokenizer(tuned);
  OptionValues settings = other->settings();
  settings["image_size"] = own->settings()["image_size"];
  bool matches = other->type() == own->type() && settings == own->settings();
  for (const auto& [name, weight] : other->named_parameters().pairs()) {
    const std::string key = "image_tokenizer." + name;
    if (matches && name.starts_with("decoder.")) {
      checkpoint.put_tensor(key, weight);
    } else if (matches) {
      matches = weight.to(checkpoint.tensor(key).scalar_type()).equal(checkpoint.tensor(key));
    }
  }
  if (!matches) {
    throw InputError(tuned.path(), " gives other tokens than the image tokenizer of ",
                     checkpoint.path(), ". Tune that one, with train_vae --freeze_encoder ",
                     "--init_from ", checkpoint.path());
  }
}

int64_t text_vocabulary_size(const Checkpoint& checkpoint) {
  return family_of(checkpoint).text_tokens(checkpoint);
}

bool has_training_state(const Checkpoint& checkpoint) {
  return checkpoint.has_text("position");
}

Checkpoint without_training_state(const Checkpoint& checkpoint, CheckpointKind kind) {
  if (kind != CheckpointKind::kVae || checkpoint.kind() != CheckpointKind::kDalle) {
    checkpoint.require_kind(kind);
  }
  // The keys of metadata and the first parts of tensors' names. The last is the trained model's.
  const std::map<CheckpointKind, std::vector<std::string>> parts{
      {CheckpointKind::kVae, {"imported_from", "image_tokenizer_type", "image_tokenizer"}},
      {CheckpointKind::kDalle,
       {"imported_from", "image_tokenizer_type", "image_tokenizer", "text_tokenizer",
        "text_encoder", kLayoutName, "family", "transformer"}},
      {CheckpointKind::kClip, {"imported_from", "text_tokenizer", "clip"}},
      {CheckpointKind::kLora, {"imported_from", "lora_base", "lora"}}};
  const std::vector<std::string>& kept = parts.at(kind);
  Checkpoint models(kind, checkpoint.path());
  for (const std::string& key : kept) {
    if (checkpoint.has_text(key)) {
      models.put_text(key, checkpoint.text(key));
    }
  }
  OptionValues run = models.values(kept.back());
  if (const OptionValues before = checkpoint.values("run"); before.contains("model")) {
    run["model"] = before.at("model");  // train_vae's, which brings the losses that go with it
  }
  models.put_values("run", run);
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    if (std::ranges::count(kept, name.substr(0, name.find('.'))) > 0) {
      models.put_tensor(name, tensor);
    }
  }
  return models;
}

void put_dalle(Checkpoint& checkpoint, const Pipeline& model) {
  put_image_tokenizer(checkpoint, *model.image_tokenizer);
  checkpoint.put_text("text_tokenizer", model.text_tokenizer->serialize());
  checkpoint.put_text("family", model.transformer->family());
  checkpoint.put_values("transformer", model.transformer->settings());
  checkpoint.put_module("transformer.", *model.transformer);
  family_of(checkpoint).put(checkpoint, *model.transformer);
}

Pipeline load_pipeline(const Checkpoint& checkpoint) {
  const Dalle tokenizers = load_tokenizers(checkpoint);
  Pipeline model = tokenizers;
  model.transformer = load_model(checkpoint, tokenizers, std::nullopt);
  return model;
}

std::shared_ptr<ImageTokenModel> load_model(const Checkpoint& checkpoint, const Dalle& tokenizers,
                                            const std::optional<TransformerOptions>& options) {
  return family_of(checkpoint).load(checkpoint, tokenizers, options);
}

bool is_dalle_family(const Checkpoint& checkpoint) {
  return family_of(checkpoint).name == Transformer::kFamily;
}

void put_sparse_layout(Checkpoint& checkpoint, const BlockLayout& layout) {
  checkpoint.put_tensor(
      kLayoutName,
      torch::tensor(layout.allowed, torch::kByte).view({layout.blocks, layout.blocks}));
}

std::shared_ptr<const TextTokenizer> stored_text_tokenizer(const Checkpoint& checkpoint) {
  return built_from(checkpoint,
                    [&] { return load_text_tokenizer(checkpoint.text("text_tokenizer")); });
}

Dalle load_tokenizers(const Checkpoint& checkpoint) {
  Dalle model{.image_tokenizer = load_image_tokenizer(checkpoint)};
  model.text_tokenizer = stored_text_tokenizer(checkpoint);
  return model;
}

Dalle load_dalle(const Checkpoint& checkpoint, const std::optional<TransformerOptions>& options) {
  Dalle model = load_tokenizers(checkpoint);
  load_transformer(checkpoint, model, options);
  return model;
}

void load_transformer(const Checkpoint& checkpoint, Dalle& model,
                      const std::optional<TransformerOptions>& options) {
  if (!is_dalle_family(checkpoint)) {
    throw InputError(checkpoint.path(), " is not a model of the DALL-E family");
  }
  built_from(checkpoint, [&] {
    TokenSpace tokens = model.token_space();
    tokens.text_tokens = std::max(tokens.text_tokens, text_vocabulary_size(checkpoint));
    TransformerOptions shape =
        options ? *options : options_from<TransformerOptions>(checkpoint.values("transformer"));
    shape.key_padding_mask = checkpoint.has_tensor("transformer.key_padding_mask");
    if (!shape.text_encoder) {
      shape.text_encoder = load_text_encoder(checkpoint);
    }
    require_backed(checkpoint, static_cast<double>(count_parameters(shape, tokens)));
    model.transformer = std::make_shared<Transformer>(shape, tokens, load_layout(checkpoint));
    if (model.transformer->options().rotary_emb) {
      // An imported table can have another width than ours.
      model.transformer->set_rotary_angles(checkpoint.tensor("transformer.rotary_angles"));
    }
  });
  if (model.transformer->options().take_matrix) {
    checkpoint.share_module("transformer.", *model.transformer);
  } else {
    checkpoint.load_module("transformer.", *model.transformer);
  }
}

void put_clip(Checkpoint& checkpoint, const Clip& model) {
  checkpoint.put_text("text_tokenizer", model.tokenizer()->serialize());
  checkpoint.put_values("clip", stored_values(model.options()));
  checkpoint.put_module("clip.", model);
}

std::shared_ptr<Clip> load_clip(const Checkpoint& checkpoint) {
  checkpoint.require_kind(CheckpointKind::kClip);
  const auto tokenizer = stored_text_tokenizer(checkpoint);
  auto model = built_from(checkpoint, [&] {
    const auto options = options_from<ClipOptions>(checkpoint.values("clip"));
    require_backed(checkpoint,
                   footprint_of(options, Clip::count_ids(*tokenizer), false).parameters);
    return std::make_shared<Clip>(options, tokenizer);
  });
  checkpoint.load_module("clip.", *model);
  return model;
}

}  // namespace dalle
