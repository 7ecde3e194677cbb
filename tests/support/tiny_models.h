#pragma once

#include <torch/utils.h>

#include "models/transformer/transformer.h"

namespace dalle {

struct TinyInput {
  torch::Tensor text;
  torch::Tensor image_tokens;
};

// Long enough for a sparse layer to differ from a full one, on a grid that is not square.
constexpr TokenSpace kTinyTokens{
    .text_tokens = 20, .image_tokens = 12, .grid = {.height = 21, .width = 19}};

// Two layers of one pattern, whose branches are scaled up so that attention matters.
inline std::shared_ptr<Transformer> tiny_transformer(AttentionType type,
                                                     const TokenSpace& tokens = kTinyTokens,
                                                     OptionValues more = {}) {
  TransformerOptions options{
      .dim = 16, .depth = 2, .heads = 2, .dim_head = 6, .text_seq_len = 5, .attn_types = {type}};
  // It is no flag.
  options.key_padding_mask = more.erase("key_padding_mask") > 0;
  declared(options).assign(more);
  auto model = make_transformer(options, tokens, 1);
  for (const auto& parameter : model->named_parameters()) {
    if (parameter.key().ends_with("scale")) {
      parameter.value().detach().fill_(2);
    } else if (parameter.key() == "text_pool.weight") {
      parameter.value().detach().normal_();
    }
  }
  return model;
}

// Each pattern alone, and then all of them with each set of the other model options.
inline std::map<std::string, std::shared_ptr<Transformer>> tiny_variants(
    const TokenSpace& tokens = kTinyTokens) {
  std::map<std::string, std::shared_ptr<Transformer>> models;
  for (const auto& [name, type] : attention_type_names()) {
    models[name] = tiny_transformer(type, tokens);
  }
  for (OptionValues more : std::vector<OptionValues>{
           {{"shift_tokens", "on"}, {"rotary_emb", "on"}, {"dim", "15"}, {"dim_head", "13"}},
           {{"reversible", "on"},
            {"stable_softmax", "on"},
            {"shift_tokens", "on"},
            {"conv_window", "centred"}},
           {{"qk_norm", "on"},
            {"skip_padding", "on"},
            {"shift_tokens", "on"},
            {"rotary_emb", "on"},
            {"ff_dim", "7"},
            {"conv_kernel_size", "3"}},
           {{"key_padding_mask", "on"},
            {"skip_padding", "on"},
            {"pooled_text", "on"},
            {"shift_tokens", "on"},
            {"zero_init", "off"}},
           {{"sandwich_norm", "on"},
            {"shared_attn_ids", "a,b"},
            {"shared_ff_ids", "a"},
            {"share_input_output_emb", "on"}}}) {
    const std::string name = more.rbegin()->first;
    more.insert({{"depth", "5"}, {"attn_types", "axial_row,axial_col,conv_like,sparse,full"}});
    models[name] = tiny_transformer(AttentionType::kFull, tokens, more);
  }
  return models;
}

inline TinyInput tiny_input(const Transformer& model, int64_t batch) {
  torch::manual_seed(2);
  return {.text = torch::randint(model.tokens().text_tokens, {batch, model.options().text_seq_len},
                                 torch::kLong),
          .image_tokens = torch::randint(model.tokens().image_tokens,
                                         {batch, model.tokens().grid.cells()}, torch::kLong)};
}

}  // namespace dalle
