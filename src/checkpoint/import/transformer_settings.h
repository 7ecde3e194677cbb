#pragma once

#include "dalle/models/transformer/options.h"
#include "transformer.h"

namespace dalle {

// The name without its wrappers' "fn" parts and with one spelling of the rest, so that it is the
// same in every release.
std::string timeless_name(const std::string& name);

// From the weights where they tell, and else from the settings. `timeless` has the model's weights
// under their timeless names.
TransformerOptions infer_transformer_options(const ForeignTransformer& model,
                                             const StateDict& timeless);

}  // namespace dalle
