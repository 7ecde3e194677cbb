#include <algorithm>
#include <array>
#include <span>

#include "cli/deepspeed_config.h"
#include "cli/parse.h"
#include "core/log.h"

namespace dalle::cli {
namespace {

// A row applies to each program that has its target and no option of its name.
struct Alias {
  const char* name;
  const char* target;
  const char* value = "";  // makes the alias a switch that sets this
};

constexpr std::array kAliases{
    // DALLE-pytorch
    Alias{.name = "fp16", .target = "precision", .value = "fp16"},
    // dalle-lightning
    Alias{.name = "train_dir", .target = "image_folder"},
    Alias{.name = "train_dir", .target = "image_text_folder"},
    Alias{.name = "val_dir", .target = "val_folder"},
    Alias{.name = "log_dir", .target = "output_dir"},
    Alias{.name = "ckpt_path", .target = "dalle_path"},
    Alias{.name = "ckpt_path", .target = "vae_path"},
    Alias{.name = "img_size", .target = "image_size"},
    Alias{.name = "resize_ratio", .target = "random_resize_crop_lower_ratio"},
    Alias{.name = "fake_data", .target = "synthetic_data", .value = "true"},
    Alias{.name = "web_dataset", .target = "wds", .value = "img;jpg;jpeg;png;webp,cap;txt"},
    Alias{.name = "wds_keys", .target = "wds"},
    Alias{.name = "backup_steps", .target = "save_every_n_steps"},
    Alias{.name = "image_log_steps", .target = "eval_every"},
    Alias{.name = "hidden_dim", .target = "dim"},
    Alias{.name = "codebook_dim", .target = "emb_dim"},
};

constexpr std::array<std::pair<const char*, const char*>, 2> kPrecisionSpellings{
    {{"16", "fp16"}, {"32", "fp32"}}};

// The trainers' names for the same things.
constexpr std::array<std::pair<const char*, const char*>, 3> kEvaluateAliases{
    {{"vae_path", "input"}, {"dalle_path", "input"}, {"image_folder", "image_text_folder"}}};

enum class Reply : uint8_t { kNote, kRefusal };

struct Answer {
  const char* name;
  const char* placeholder;  // empty for a switch
  const char* text;
  Reply reply = Reply::kNote;
};

constexpr const char* kRanks =
    "--gpus, torchrun, srun or mpirun starts the ranks, with no backend to choose";
constexpr const char* kNoWandb =
    "nothing is sent to Weights & Biases; wandb can sync OUTPUT_DIR/logs";
constexpr const char* kBackups = "--keep_n_checkpoints keeps copies, in OUTPUT_DIR/checkpoints";
constexpr const char* kOwnTokenizer = "the checkpoint holds its image tokenizer";

constexpr std::array kTrainerAnswers{
    Answer{.name = "amp",
           .placeholder = "",
           .text = "--precision auto already mixes precisions on a GPU"},
    Answer{.name = "deepspeed", .placeholder = "", .text = kRanks},
    Answer{.name = "distributed_backend", .placeholder = "NAME", .text = kRanks},
    Answer{.name = "distr_backend", .placeholder = "NAME", .text = kRanks},
    Answer{.name = "local_rank", .placeholder = "N", .text = "the variable LOCAL_RANK says that"},
    Answer{.name = "wandb", .placeholder = "", .text = kNoWandb},
    Answer{.name = "wandb_name", .placeholder = "NAME", .text = kNoWandb},
    Answer{.name = "wandb_entity", .placeholder = "NAME", .text = kNoWandb},
    Answer{.name = "log_images",
           .placeholder = "",
           .text = "previews are always written, to OUTPUT_DIR/logs"},
    Answer{.name = "backup", .placeholder = "", .text = kBackups},
    Answer{.name = "backup_dir", .placeholder = "PATH", .text = kBackups},
    Answer{.name = "use_tpus",
           .placeholder = "",
           .text = "LibTorch has no TPU backend. Use a GPU or the CPU.",
           .reply = Reply::kRefusal},
};

constexpr std::array kGenerateAnswers{
    Answer{.name = "taming", .placeholder = "", .text = kOwnTokenizer},
    Answer{.name = "vqgan_model_path", .placeholder = "PATH", .text = kOwnTokenizer},
    Answer{.name = "vqgan_config_path", .placeholder = "PATH", .text = kOwnTokenizer},
    Answer{.name = "vae_path",
           .placeholder = "PATH",
           .text = "the checkpoint holds its image tokenizer; 'dalle convert --vae_path' swaps in "
                   "a tuned decoder",
           .reply = Reply::kRefusal},
};

void add_answer(const Answer& answer, OptionSet& options) {
  const bool refused = answer.reply == Reply::kRefusal;
  const auto reply = [answer, refused](const std::string& value) {
    if (*answer.placeholder == '\0' && !parse_switch(value)) {
      return;
    }
    if (refused) {
      throw InputError(answer.text);
    }
    log::info(concat("--", answer.name, " is not used: ", answer.text));
  };
  options.add({.name = answer.name,
               .help = concat(refused ? "Refused: " : "Not used: ", answer.text),
               .placeholder = answer.placeholder,
               .parse = reply,
               .text = [] { return ""; }});
}

}  // namespace

void add_foreign_flags(const Command& command, OptionSet& options) {
  if (command.name == "dalle evaluate") {
    for (const auto& [name, target] : kEvaluateAliases) {
      options.add_alias(name, target);
    }
  }
  if (command.name.starts_with("dalle ")) {
    return;  // no other project has our subcommands
  }
  const auto has = [&](const char* name) { return std::ranges::count(options.names(), name) > 0; };
  for (const auto& [spelling, value] : kPrecisionSpellings) {
    options.add_spelling("precision", spelling, value);
  }
  options.begin_group("DALLE-pytorch and dalle-lightning", Lifetime::kInvocation);
  for (const Alias& alias : kAliases) {
    if (has(alias.target) && !has(alias.name) &&
        options.without_aliases({alias.target}).contains(alias.target)) {
      options.add_alias(alias.name, alias.target, alias.value);
    }
  }
  if (command.name != "generate") {
    add_deepspeed_config_flag(options);
  }
  using Answers = std::span<const Answer>;
  for (const Answer& answer :
       command.name == "generate" ? Answers(kGenerateAnswers) : Answers(kTrainerAnswers)) {
    add_answer(answer, options);
  }
}

}  // namespace dalle::cli
