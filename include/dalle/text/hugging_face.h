#pragma once

#include "dalle/text/text_tokenizer.h"

namespace dalle {

constexpr std::string_view kHuggingFaceType = "hug";

// From the content of a tokenizer.json with a BPE, WordPiece or WordLevel model. As in
// DALLE-pytorch, its post-processor is ignored, so no special token is added. A part that is not
// supported is an InputError that names it.
std::shared_ptr<const TextTokenizer> make_hugging_face_tokenizer(std::string_view file);

// The tokenizer.json of a cased BERT whose vocab.txt has this content.
std::string bert_tokenizer_json(std::string_view vocabulary);

}  // namespace dalle
