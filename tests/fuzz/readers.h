#pragma once

#include <string_view>

// Each reads every tensor that it finds in the bytes. An InputError is swallowed; anything else
// that is thrown is a fault in the reader.
namespace dalle {

void fuzz_torch_file(std::string_view bytes);
void fuzz_safetensors(std::string_view bytes);

}  // namespace dalle
