#include <algorithm>
#include <optional>

#include "../byte_symbols.h"
#include "dalle/text/hugging_face.h"
#include "stages.h"

namespace dalle {
namespace hugging_face {
namespace {

using Ids = std::vector<int64_t>;

constexpr int kMaxDepth = 32;

// Tokens that are found in the text as they stand, before the model sees it.
class AddedTokens {
 public:
  void add(const json& token, const std::string& content) {
    const std::string edge = setting(token, "single_word", false) ? R"(\w)" : "(*FAIL)";
    patterns_.emplace(content.size(),
                      concat(setting(token, "lstrip", false) ? R"(\s*)" : "", "(?<!", edge, ")",
                             Regex::literal(content), "(?!", edge, ")",
                             setting(token, "rstrip", false) ? R"(\s*)" : ""));
    ids_[content] = token.at("id");
  }

  void finish() {
    std::vector<std::string> patterns;
    for (const auto& [length, pattern] : patterns_) {
      patterns.push_back(pattern);
    }
    finder_ = Regex(patterns.empty() ? "(*FAIL)" : join(patterns, "|"));
  }

  // Appends the ids of the tokens found, and hands the stretches between to `encode_rest`.
  void encode(std::string_view text, Ids& ids,
              const std::function<void(const std::string&)>& encode_rest) const {
    static const Regex margins(R"(\A\s+|\s+\z)");
    for (const auto& [view, matched] : finder_.cut(text)) {
      const std::string piece(view);
      if (!matched) {
        encode_rest(piece);
      } else {
        ids.push_back(ids_.at(ids_.contains(piece) ? piece : margins.replace(piece, "")));
      }
    }
  }

 private:
  std::multimap<size_t, std::string, std::greater<>> patterns_;  // the longest wins
  Vocabulary ids_;
  Regex finder_{""};
};

class Tokenizer final : public TextTokenizer {
 public:
  explicit Tokenizer(const json& file)
      : file_(file.dump()),
        normalizer_(make_normalizer(setting(file, "normalizer", json()))),
        pre_tokenizer_(make_pre_tokenizer(setting(file, "pre_tokenizer", json()))) {
    const json& model = file.at("model");
    if (model.at("vocab").is_object()) {
      model["vocab"].get_to(vocabulary_);
    }
    model_ = make_model(model, vocabulary_);
    read_tokens(setting(file, "added_tokens", json::array()));
    read_limits(setting(file, "truncation", json()), setting(file, "padding", json()));

    const std::string splitting = setting(file, "pre_tokenizer", json()).dump();
    byte_level_ = splitting.find("\"ByteLevel\"") != std::string::npos;
    prefix_ = setting<std::string>(model, "continuing_subword_prefix", "");
    const auto suffix = setting<std::string>(model, "end_of_word_suffix", "");
    const bool marks_spaces =
        byte_level_ || !suffix.empty() || splitting.find("\"Metaspace\"") != std::string::npos;
    separator_ = marks_spaces ? "" : " ";
    space_marks_ = Regex(suffix.empty() ? "\u2581" : Regex::literal(suffix));
  }

  int64_t vocabulary_size() const override { return std::ssize(spellings_); }
  std::string serialize() const override {
    return serialize_tokenizer_file(kHuggingFaceType, file_);
  }

  Ids encode(std::string_view text) const override {
    Ids ids;
    raw_tokens_.encode(text, ids, [&](const std::string& raw) {
      normalised_tokens_.encode(normalizer_(raw), ids, [&](const std::string& normalised) {
        for (const std::string& word : pre_tokenizer_(normalised)) {
          std::ranges::copy(model_(word), std::back_inserter(ids));
        }
      });
    });
    ids.resize(std::min(ids.size(), max_length_));
    return ids;
  }

  // Many files name no decoder, so this undoes the marks that the other stages are seen to make.
  std::string decode(std::span<const int64_t> ids) const override {
    std::string text;
    for (const int64_t id : ids) {
      const std::string& token = spellings_.at(id);
      const bool continues = !prefix_.empty() && token.starts_with(prefix_);
      text += continues || token.empty() ? token.substr(continues ? prefix_.size() : 0)
                                         : separator_ + token;
    }
    text = space_marks_.replace(text, " ");
    return std::string(trim(byte_level_ ? from_byte_symbols(text) : text));
  }

 private:
  void read_tokens(const json& added) {
    Vocabulary all = vocabulary_;
    for (const json& token : added) {
      all[token.at("content")] = token.at("id");
    }
    // DALLE-pytorch sizes its embedding by the count of tokens, so no id may pass it.
    spellings_.resize(all.size());
    for (const auto& [token, id] : all) {
      if (id < 0 || id >= vocabulary_size()) {
        throw InputError("it has ", all.size(), " tokens, but '", token, "' has the id ", id);
      }
      spellings_[id] = token;
    }
    for (const json& token : added) {
      const auto content = token.at("content").get<std::string>();
      if (setting(token, "normalized", false)) {
        normalised_tokens_.add(token, normalizer_(content));
      } else {
        raw_tokens_.add(token, content);
      }
      if (setting(token, "special", false)) {
        spellings_[all.at(content)].clear();
      }
    }
    raw_tokens_.finish();
    normalised_tokens_.finish();
  }

  // Padding on the right with id 0 is what every caption gets anyway.
  void read_limits(const json& truncation, const json& padding) {
    if (setting<std::string>(truncation, "direction", "Right") != "Right") {
      refuse("truncation", "from the left");
    }
    max_length_ = setting(truncation, "max_length", max_length_);
    const bool pads = setting(padding, "strategy", json()).contains("Fixed") ||
                      setting(padding, "pad_to_multiple_of", 0) > 0;
    if (pads && (padding.at("pad_id") != 0 || padding.at("direction") != "Right")) {
      refuse("padding", "other than with id 0 on the right");
    }
  }

  std::string file_;
  Normalizer normalizer_;
  PreTokenizer pre_tokenizer_;
  Vocabulary vocabulary_;
  Model model_;
  AddedTokens raw_tokens_;
  AddedTokens normalised_tokens_;
  size_t max_length_ = std::numeric_limits<size_t>::max();

  std::vector<std::string> spellings_;  // by id; empty for special tokens
  bool byte_level_ = false;
  std::string prefix_;
  std::string separator_;
  Regex space_marks_{""};
};

}  // namespace
}  // namespace hugging_face

using nlohmann::json;

std::shared_ptr<const TextTokenizer> make_hugging_face_tokenizer(std::string_view file) {
  const auto limit_depth = [](int depth, json::parse_event_t /*event*/, const json& /*value*/) {
    if (depth > hugging_face::kMaxDepth) {
      throw InputError("it is nested too deeply");
    }
    return true;
  };
  try {
    return std::make_shared<hugging_face::Tokenizer>(json::parse(file, limit_depth));
  } catch (const json::exception& error) {
    throw InputError("it is not a Hugging Face tokenizer.json: ", error.what());
  }
}

std::string bert_tokenizer_json(std::string_view vocabulary) {
  static const Regex line_pattern(R"([^\n]*\n|[^\n]+)");
  json ids = json::object();
  int64_t id = 0;
  for (const std::string_view line : line_pattern.find_all(vocabulary)) {
    ids[std::string(line.substr(0, line.find_last_not_of("\r\n") + 1))] = id++;
  }
  json added = json::array();
  for (const char* token : {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"}) {
    if (!ids.contains(token)) {
      throw InputError("it is not a BERT vocab.txt, since it lacks ", token);
    }
    added.push_back({{"id", ids[token]},
                     {"content", token},
                     {"special", true},
                     {"normalized", false},
                     {"single_word", false},
                     {"lstrip", false},
                     {"rstrip", false}});
  }
  return json{{"added_tokens", added},
              {"normalizer",
               {{"type", "BertNormalizer"},
                {"clean_text", true},
                {"handle_chinese_chars", true},
                {"lowercase", false}}},
              {"pre_tokenizer", {{"type", "BertPreTokenizer"}}},
              {"model",
               {{"type", "WordPiece"},
                {"unk_token", "[UNK]"},
                {"max_input_chars_per_word", 100},
                {"continuing_subword_prefix", "##"},
                {"vocab", ids}}}}
      .dump();
}

}  // namespace dalle
