#include <algorithm>
#include <map>
#include <utility>

#include "../byte_symbols.h"
#include "dalle/core/json_depth.h"
#include "dalle/text/hugging_face.h"
#include "dalle/text/unicode.h"
#include "stages.h"

namespace dalle {
namespace hugging_face {
namespace {

using Ids = std::vector<int64_t>;

constexpr size_t kMaxSteps = 64;
constexpr size_t kMaxAddedTokens = 100'000;
constexpr size_t kMaxAddedTokenBytes = 1024;

// Those of nested Sequences too. `list` is the key under which a Sequence has its steps.
size_t count_steps(const json& stage, const char* list) {
  size_t count = 0;
  for (const json& step : setting(stage, list, json::array())) {
    count += std::max<size_t>(count_steps(step, list), 1);
  }
  return count;
}

json stage_of(const json& file, const char* name, const char* list) {
  json stage = setting(file, name, json());
  if (count_steps(stage, list) > kMaxSteps) {
    throw InputError("its ", name, " has more than the limit of ", kMaxSteps, " steps");
  }
  return stage;
}

// Tokens that are found in the text as they stand, before the model sees it.
class AddedTokens {
 public:
  void add(const json& token, const std::string& content) {
    if (content.size() > kMaxAddedTokenBytes) {
      throw InputError("its added token ", token.at("id"), " passes the limit of ",
                       kMaxAddedTokenBytes, " bytes");
    }
    tokens_[content] = {.id = token.at("id"),
                        .length = characters(content).size(),
                        .single_word = setting(token, "single_word", false),
                        .strips_left = setting(token, "lstrip", false),
                        .strips_right = setting(token, "rstrip", false)};
  }

  // Appends the ids of the tokens found, and hands the stretches between to `encode_rest`.
  void encode(std::string_view text, Ids& ids,
              const std::function<void(const std::string&)>& encode_rest) const {
    static const Regex word(R"(\w)");
    static const Regex space(R"(\s)");
    const std::vector<Character> letters = characters(text);
    const auto is = [&](const Regex& kind, size_t index) {
      return index < letters.size() && !kind.find_all(letters[index].bytes).empty();
    };
    size_t done = 0;
    const auto encode_up_to = [&](size_t end) {
      if (end > done) {
        encode_rest({letters[done].bytes.begin(), letters[end - 1].bytes.end()});
      }
    };
    for (size_t at = 0; at < letters.size();) {
      const Token* token = longest_at_start(text.substr(letters[at].bytes.data() - text.data()));
      size_t begin = std::exchange(at, at + (token != nullptr ? token->length : 1));
      if (token == nullptr ||
          (token->single_word && ((begin > 0 && is(word, begin - 1)) || is(word, at)))) {
        continue;
      }
      while (token->strips_left && begin > done && is(space, begin - 1)) {
        --begin;
      }
      while (token->strips_right && is(space, at)) {
        ++at;
      }
      encode_up_to(begin);
      ids.push_back(token->id);
      done = at;
    }
    encode_up_to(letters.size());
  }

 private:
  struct Token {
    int64_t id = 0;
    size_t length = 0;  // in characters
    bool single_word = false;
    bool strips_left = false;
    bool strips_right = false;
  };

  // Any token that starts the text also starts the last token that does not sort after the text.
  const Token* longest_at_start(std::string_view text) const {
    while (!text.empty()) {
      const auto after = tokens_.upper_bound(text);
      if (after == tokens_.begin()) {
        break;
      }
      const auto& [content, token] = *std::prev(after);
      if (!content.empty() && text.starts_with(content)) {
        return &token;
      }
      text = {text.begin(), std::ranges::mismatch(text, content).in1};
    }
    return nullptr;
  }

  std::map<std::string, Token, std::less<>> tokens_;
};

class Tokenizer final : public TextTokenizer {
 public:
  explicit Tokenizer(const json& file)
      : file_(file.dump()),
        normalizer_(make_normalizer(stage_of(file, "normalizer", "normalizers"))),
        pre_tokenizer_(make_pre_tokenizer(stage_of(file, "pre_tokenizer", "pretokenizers"))) {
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
    if (added.size() > kMaxAddedTokens) {
      throw InputError("it has more than the limit of ", kMaxAddedTokens, " added tokens");
    }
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
  try {
    return std::make_shared<hugging_face::Tokenizer>(json::parse(shallow_json(file)));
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
