#pragma once

#include "dalle/models/dalle.h"
#include "dalle/sample/sampler.h"

namespace dalle {

// --gentxt: the prompt, which may be empty, and what the model draws after it up to its first
// padding token. Guidance plays no part. The draws depend only on the seed and the prompt.
std::string complete_caption(const Dalle& model, const std::string& prompt,
                             const SamplingOptions& options, uint64_t seed);

}  // namespace dalle
