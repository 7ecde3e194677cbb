#pragma once

#include "dalle/checkpoint/checkpoint.h"
#include "dalle/checkpoint/import/torch_file.h"

namespace dalle {

// A DALLE-pytorch or dalle-lightning model, as its file has it.
struct ForeignTransformer {
  StateDict weights;
  const PickleValue& settings;         // `hparams`, or Lightning's `args`; None if there are none
  const PickleValue& optimizer_state;  // of torch.optim.Adam, or None
  std::string_view version;
  bool from_lightning = false;
  OptionValues overrides;
};

bool is_transformer(const StateDict& weights);

// Puts the transformer, its image tokenizer and Adam's moments into the checkpoint.
void import_transformer(TorchFile& file, const ForeignTransformer& model, Checkpoint& checkpoint);

}  // namespace dalle
