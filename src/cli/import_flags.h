#pragma once

#include "checkpoint/open.h"
#include "models/transformer/options.h"

namespace dalle::cli {

// What `dalle inspect` and `dalle convert` can be told about a file that does not say it itself.
struct ImportFlags {
  fs::path input;
  ImportOptions options;

  void declare(OptionSet& set) {
    set.begin_group("Input", Lifetime::kInvocation);
    set.add("input", input, "The checkpoint, ours or another project's");
    declare_image_size(set, options.image_size, options.image_width,
                       "The size of an image tokenizer's pictures");
    set.add("vqgan_config_path", options.vqgan_config,
            "A VQGAN's YAML, for that size (default: 256)");

    set.begin_group("Overriding", Lifetime::kInvocation);
    const std::set<std::string> untold{"heads", "attn_types", "conv_window", "stable_softmax",
                                       "text_seq_len"};
    TransformerOptions described;
    const OptionSet transformer = declared(described);
    for (Option option : transformer.options()) {
      if (untold.contains(option.name)) {
        option.parse = [this, name = option.name](const std::string& text) {
          options.transformer[name] = text;
        };
        option.text = [] { return ""; };
        set.add(std::move(option));
      }
    }
  }

  Checkpoint open() const {
    if (input.empty()) {
      throw InputError("name the checkpoint to read");
    }
    return open_checkpoint(input, options);
  }
};

}  // namespace dalle::cli
