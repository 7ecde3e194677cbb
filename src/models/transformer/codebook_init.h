#pragma once

#include "models/transformer/transformer.h"

namespace dalle {

// --codebook_init, for a new model on the CPU. Codes that look alike start with like embeddings and
// like rows of the head, so what is learned of one holds for its neighbours. `codes` is
// [image tokens, any width].
void init_from_codebook(Transformer& model, const Tensor& codes, uint64_t seed);

}  // namespace dalle
