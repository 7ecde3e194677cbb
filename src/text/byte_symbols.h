#pragma once

#include <string>
#include <string_view>

// GPT-2's way of writing each byte as one printable character, in which CLIP's and Hugging Face's
// vocabularies are spelled.
namespace dalle {

std::string to_byte_symbols(std::string_view bytes);

// Characters that stand for no byte are kept.
std::string from_byte_symbols(std::string_view symbols);

}  // namespace dalle
