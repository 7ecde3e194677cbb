#include "checkpoint/import/export.h"

#include <bit>

#include "checkpoint/import/weight_names.h"
#include "core/files.h"
#include "core/log.h"
#include "models/transformer/transformer.h"
#include "text/clip_bpe.h"
#include "text/text_tokenizer.h"

namespace dalle {
namespace {

using c10::IValue;
using Entries = std::vector<std::pair<std::string, IValue>>;

IValue python_dict(const Entries& entries) {
  const c10::impl::GenericDict dict(c10::StringType::get(), c10::AnyType::get());
  for (const auto& [key, value] : entries) {
    dict.insert(key, value);
  }
  return dict;
}

IValue tuple_or_none(const std::vector<std::string>& items) {
  return items.empty()
             ? IValue()
             : c10::ivalue::Tuple::create(std::vector<IValue>(items.begin(), items.end()));
}

template <class... Reason>
void require(bool condition, const Reason&... reason) {
  if (!condition) {
    throw InputError("DALLE-pytorch 1.6.6 cannot load this model: ", reason...);
  }
}

DiscreteVaeOptions exportable_vae_options(const ImageTokenizer& tokenizer) {
  require(tokenizer.type() == DiscreteVae::kType,
          "its image tokenizer is not a dvae. A VQGAN or OpenAI's VAE must come in its own files");
  const auto options = options_from<DiscreteVaeOptions>(tokenizer.settings());
  require(options.size().is_square(), "its pictures are not square");
  require(std::has_single_bit(static_cast<uint64_t>(options.image_size)), "its image size, ",
          options.image_size, ", is not a power of two");
  return options;
}

IValue vae_settings(const DiscreteVaeOptions& options) {
  return python_dict({{"image_size", options.image_size},
                      {"num_layers", options.num_layers},
                      {"num_tokens", options.num_tokens},
                      {"channels", options.transparent ? 4 : 3},
                      {"codebook_dim", options.emb_dim},
                      {"hidden_dim", options.hidden_dim},
                      {"num_resnet_blocks", options.num_resnet_blocks}});
}

Entries vae_weights(const ImageTokenizer& tokenizer, const std::string& prefix) {
  const auto weights = tokenizer.named_parameters();
  Entries entries;
  for (const auto& [theirs, ours] : discrete_vae_weight_names(exportable_vae_options(tokenizer))) {
    entries.emplace_back(prefix + theirs, weights[ours].detach().cpu().contiguous());
  }
  return entries;
}

IValue transformer_settings(const Transformer& model) {
  const TransformerOptions& options = model.options();
  require(!options.text_encoder, "it has no --text_encoder");
  require(!options.qk_norm && !options.skip_padding, "it has no --qk_norm or --skip_padding");
  if (!options.aspect_buckets.empty()) {
    log::warn("DALLE-pytorch has no --aspect_buckets, and will draw only the model's first shape");
  }
  require(!options.pooled_text, "it has no --pooled_text");
  require(options.feed_forward_width() == 4 * options.dim &&
              options.conv_kernel_size == TransformerOptions().conv_kernel_size,
          "it cannot set --ff_dim or --conv_kernel_size");
  require(options.conv_window == ConvPlacement::kCorner ||
              !options.has_layers_of(AttentionType::kConvLike),
          "its conv_like layers have the centred window of releases before 1.5.0");
  for (int64_t layer = 0; layer < options.depth; ++layer) {
    const AttentionType type = options.attention_type(layer);
    require(type <= AttentionType::kSparse, "it has no ", pattern_kind(type).name, " attention");
    require(type == options.attention_type(options.projection_owner(2 * layer) / 2),
            "layers of different attention types share their weights");
  }
  return python_dict(
      {{"num_text_tokens", model.tokens().text_tokens},
       {"text_seq_len", options.text_seq_len},
       {"dim", options.dim},
       {"depth", options.depth},
       {"heads", options.heads},
       {"dim_head", options.dim_head},
       {"reversible", options.reversible},
       {"loss_img_weight", options.loss_img_weight},
       {"attn_types", tuple_or_none(split(stored_values(options)["attn_types"], ","))},
       {"ff_dropout", options.ff_dropout},
       {"attn_dropout", options.attn_dropout},
       {"stable", options.stable_softmax},
       {"sandwich_norm", options.sandwich_norm},
       {"shift_tokens", options.shift_tokens},
       {"rotary_emb", options.rotary_emb},
       {"shared_attn_ids", tuple_or_none(options.shared_attn_ids)},
       {"shared_ff_ids", tuple_or_none(options.shared_ff_ids)},
       {"share_input_output_emb", options.share_input_output_emb}});
}

void add_transformer_weights(const Transformer& model, AxialSpelling spelling, Entries& entries) {
  const auto weights = model.named_parameters();
  std::map<std::string, Tensor> joined;  // so that a shared weight is stored once
  for (auto& [theirs, ours] : transformer_weight_names(model.options(), model.tokens())) {
    Tensor& weight = joined[ours[0].name];
    if (!weight.defined()) {
      std::vector<Tensor> parts;
      parts.reserve(ours.size());
      for (const NamedShape& part : ours) {
        parts.push_back(weights[part.name].detach().cpu().flatten());
      }
      weight = torch::cat(parts).view(theirs.shape);
    }
    if (spelling == AxialSpelling::kUnderscore && theirs.name.starts_with("image_pos_emb.")) {
      theirs.name[theirs.name.rfind('.')] = '_';
    }
    entries.emplace_back(theirs.name, weight);
  }
}

void add_transformer_buffers(const Transformer& model, Entries& entries) {
  const TransformerOptions& options = model.options();
  if (options.rotary_emb) {
    const Tensor angles = model.named_buffers()["rotary_angles"].cpu();
    require(options.dim_head >= 9, "its rotary positions need heads of 9 channels or more");
    require(angles.size(1) == options.dim_head / 6 * 3, "its rotary table has an older width");
    entries.emplace_back("transformer.pos_emb", angles.repeat_interleave(2, 1).unsqueeze(0));
  }
  const BlockLayout& layout = model.sparse_layout();
  for (int64_t layer = 0; layer < options.depth; ++layer) {
    if (options.attention_type(layer) == AttentionType::kSparse) {
      require(layout.blocks * BlockLayout::kBlockSize ==
                  options.text_seq_len + model.tokens().grid.cells(),
              "DeepSpeed's sparse attention needs a length that is a multiple of 16");
      entries.emplace_back(attention_prefix(options, layer) + "attn_fn.master_layout",
                           torch::tensor(layout.allowed, torch::kLong)
                               .view({1, layout.blocks, layout.blocks})
                               .repeat({options.heads, 1, 1}));
    }
  }
}

std::string export_text_tokenizer(const TextTokenizer& tokenizer, const fs::path& beside) {
  const TokenizerFile file = tokenizer_file(tokenizer);
  if (file.type == ClipBpe::kType) {
    return "";
  }
  const bool is_json = file.type == kHuggingFaceType;
  const fs::path path = concat(beside.native(), is_json ? ".tokenizer.json" : ".bpe");
  if (fs::exists(path) && (regular_file_size(path) != file.content.size() ||
                           read_file(path, file.content.size()) != file.content)) {
    throw InputError(path, " already exists, and is another tokenizer. Choose another --output.");
  }
  write_file(path, file.content);
  return concat(is_json ? "--hug " : "", "--bpe_path ", path);
}

}  // namespace

void export_vae(const ImageTokenizer& tokenizer, const fs::path& path) {
  write_torch_file(path, python_dict({{"hparams", vae_settings(exportable_vae_options(tokenizer))},
                                      {"weights", python_dict(vae_weights(tokenizer, ""))}}));
}

std::string export_dalle(const Pipeline& model, const fs::path& path, AxialSpelling spelling) {
  require(model.transformer->family() == Transformer::kFamily, "it is of another model family");
  const auto& transformer = dynamic_cast<const Transformer&>(*model.transformer);
  Entries weights = vae_weights(*model.image_tokenizer, "vae.");
  const IValue settings = transformer_settings(transformer);  // first, as it may refuse
  add_transformer_weights(transformer, spelling, weights);
  add_transformer_buffers(transformer, weights);
  std::string flags = export_text_tokenizer(*model.text_tokenizer, path);
  write_torch_file(
      path,
      python_dict({{"hparams", settings},
                   {"vae_params", vae_settings(exportable_vae_options(*model.image_tokenizer))},
                   {"epoch", 0},
                   {"version", "1.6.6"},
                   {"vae_class_name", "DiscreteVAE"},
                   {"weights", python_dict(weights)}}));
  return flags;
}

}  // namespace dalle
