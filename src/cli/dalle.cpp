#include <array>
#include <iomanip>
#include <iostream>

#include "dalle/cli/commands.h"
#include "dalle/core/options.h"

namespace dalle::cli {
namespace {

struct Subcommand {
  std::string_view name;
  std::string_view summary;
  CommandFunction run;
};

constexpr std::array<Subcommand, 12> kSubcommands{{
    {"doctor", "Show the devices and libraries, and check the attention kernel", doctor_command},
    {"inspect", "Describe a checkpoint, ours or another project's", inspect_command},
    {"convert", "Write a checkpoint in our format, or in DALLE-pytorch's", convert_command},
    {"check_data", "Read a data set as training would, and name what it skips", check_data_command},
    {"encode", "Write a token cache for train_dalle", encode_command},
    {"evaluate", "Measure an image tokenizer or a transformer on held-out data", evaluate_command},
    {"report", "Write one HTML page that shows and compares training runs", report_command},
    {"train_clip", "Train a CLIP, with which generate can pick its best", train_clip_command},
    {"tokenize", "Print the token ids of captions", tokenize_command},
    {"grid", "Gather generate's pictures into one labelled grid", grid_command},
    {"draw_shapes", "Write the built-in data set of captioned shapes", draw_shapes_command},
    {"check_shapes", "Count the generated shapes that match their prompts", check_shapes_command},
}};

void print_usage(std::ostream& stream) {
  stream << "Usage: dalle COMMAND [OPTION...]\n\n";
  for (const Subcommand& subcommand : kSubcommands) {
    stream << "  " << std::left << std::setw(14) << subcommand.name << subcommand.summary << '\n';
  }
  stream << "\n'dalle COMMAND --help' says more. train_vae, train_dalle and generate are programs "
            "of their own.\n";
}

}  // namespace

int dalle_command(const Arguments& arguments) {
  if (arguments.empty()) {
    print_usage(std::cerr);
    return 2;
  }
  if (arguments[0] == "--help" || arguments[0] == "-h") {
    print_usage(std::cout);
    return 0;
  }
  std::vector<std::string> names;
  for (const Subcommand& subcommand : kSubcommands) {
    if (subcommand.name == arguments[0]) {
      return subcommand.run({arguments.begin() + 1, arguments.end()});
    }
    names.emplace_back(subcommand.name);
  }
  throw InputError("unknown command '", arguments[0], "'.", suggestion(arguments[0], names),
                   " See dalle --help.");
}

}  // namespace dalle::cli
