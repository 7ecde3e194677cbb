#pragma once

#include <gmock/gmock.h>

#include "support/process.h"
#include "support/tar.h"
#include "support/tiny_run.h"

namespace dalle {

// Tiny runs of the built trainers, as several processes.
class SeveralRanks : public TinyRun {
 protected:
  using Words = std::vector<std::string>;

  // The program, and then the flags that give these options.
  template <class Options>
  static Words command(const std::string& program, Options options) {
    Options defaults;
    const OptionSet plain = declared(defaults);
    const OptionSet chosen = declared(options);
    Words words = split(program, " ");
    words[0] = program_path(words[0]);
    for (size_t index = 0; index < chosen.options().size(); ++index) {
      const Option& option = chosen.options()[index];
      if (option.text() != plain.options()[index].text()) {
        words.push_back(concat("--", option.name, "=", option.text()));
      }
    }
    return words;
  }

  // The flags in `more` replace those of the command.
  std::unique_ptr<Process> start(Words command, const std::string& run,
                                 const std::string& more) const {
    std::ranges::move(split(more, " "), std::back_inserter(command));
    command.push_back(concat("--output_dir=", (scratch_ / run).native()));
    return std::make_unique<Process>(command[0], Words(command.begin() + 1, command.end()));
  }

  // Returns the output.
  std::string finish(const Words& command, const std::string& run, const std::string& more,
                     int expected_status = 0) const {
    const std::unique_ptr<Process> process = start(command, run, more);
    EXPECT_EQ(process->wait(), expected_status) << process->output();
    return process->output();
  }

  // Shard i holds sizes[i] of the ten shapes, after a damaged one in shard 0.
  std::string shard_flags(const std::vector<int>& sizes) const {
    for (size_t shard = 0; shard < sizes.size(); ++shard) {
      TarEntries entries;
      if (shard == 0) {
        entries = {{"bad.png", "broken"}, {"bad.txt", "caption"}};
      }
      for (int index = 0; index < sizes[shard]; ++index) {
        for (const char* field : {".png", ".txt"}) {
          entries.emplace_back(concat(shard, "_", index, field),
                               contents(data() / concat(index, field)));
        }
      }
      scratch_.write(concat("shards/", shard, ".tar"), tar_bytes(entries));
    }
    return concat(" --wds png,txt --image_text_folder ", (scratch_ / "shards").native());
  }

  int64_t saved_step(const std::string& file) const {
    return std::stoll(Checkpoint::read(scratch_ / file).values("position").at("step"));
  }
};

}  // namespace dalle
