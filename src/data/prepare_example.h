#pragma once

#include "dalle/data/loader.h"

namespace dalle {

// Decodes and crops the sample's picture, and draws and encodes its caption. An InputError gives
// the reason to skip it.
void prepare_example(Example& example, const LoaderSettings& settings);

}  // namespace dalle
