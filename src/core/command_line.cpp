#include "core/command_line.h"

// std::regex overflows the stack on a long argument.
#define CXXOPTS_NO_REGEX
#include <cxxopts.hpp>

#include <algorithm>
#include <array>

#include "core/assignments.h"
#include "core/config_file.h"
#include "core/files.h"
#include "core/log.h"
#include "core/version.h"

namespace dalle {
namespace {

constexpr const char* kGeneralGroup = "General";

bool takes_several(const Option& option) {
  return option.placeholder.ends_with("...");
}

// cxxopts only splits the words and lays out the help. Every value stays text until OptionSet
// parses it, so flags and config files get the same checks.
cxxopts::Options make_parser(const Command& command, const OptionSet& options) {
  cxxopts::Options parser(command.name, command.summary + "\n");
  parser.set_width(100).allow_unrecognised_options();
  auto general = parser.add_options(kGeneralGroup);
  general("h,help", "Show this help");
  general("version", "Show the version, the commit and the LibTorch of this build");
  general("verbose", "Add a C++ stack trace to errors from LibTorch");
  if (!command.config_section.empty()) {
    general("config",
            concat("A YAML file or a preset's name. Its '", command.config_section,
                   ":' section sets options; flags override it"),
            cxxopts::value<std::string>(), "PATH");
  }
  for (const Option& option : options.options()) {
    if (option.placeholder.empty()) {
      const char* const note = option.default_text == "true" ? " (default: true)" : "";
      parser.add_options(option.group)(option.name, option.help + note);
      continue;
    }
    const std::string note =
        option.default_text.empty() ? "" : concat(" (default: ", option.default_text, ")");
    // cxxopts would split a list at commas, but only the words as they were typed are read.
    const auto value = takes_several(option) ? cxxopts::value<std::vector<std::string>>()
                                             : cxxopts::value<std::string>();
    parser.add_options(option.group)(option.name, option.help + note, value, option.placeholder);
  }
  if (!command.positional.empty()) {
    parser.parse_positional(command.positional);
    const bool repeats = std::ranges::any_of(options.options(), [&](const Option& option) {
      return option.name == command.positional.back() && takes_several(option);
    });
    parser.positional_help(concat("[", join(command.positional, "] ["), repeats ? "...]" : "]"))
        .show_positional_help();
  }
  return parser;
}

std::string help_text(const cxxopts::Options& parser, const Command& command,
                      const OptionSet& options) {
  std::vector<std::string> groups;
  for (const Option& option : options.options()) {
    if (std::ranges::find(groups, option.group) == groups.end()) {
      groups.push_back(option.group);
    }
  }
  groups.emplace_back(kGeneralGroup);
  return concat(parser.help(groups), "\nExample:\n  ", command.example, "\n");
}

[[noreturn]] void refuse(const std::string& argument, const Command& command,
                         const OptionSet& options) {
  if (!argument.starts_with("--")) {
    throw InputError(
        "unexpected argument '", argument,
        "'. Flags start with --, a switch stands alone or ends in =false, a list takes "
        "commas, and text with spaces needs quotes.");
  }
  const std::string flag = argument.substr(0, argument.find('='));
  std::vector<std::string> names = options.names();
  names.insert(names.end(), {"config", "help", "verbose", "version"});
  throw InputError("unknown flag ", flag, ".", suggestion(flag.substr(2), names, "--"), " See ",
                   command.name, " --help.");
}

// Python's argparse takes a list as several words, as in --ch_mult 1 1 2.
std::vector<std::string> with_lists_joined(const std::vector<std::string>& arguments,
                                           const OptionSet& options) {
  const auto is_list = [&](const std::string& word) {
    return std::ranges::any_of(options.options(), [&](const Option& option) {
      return option.placeholder == "LIST" && word == "--" + option.name;
    });
  };
  std::vector<std::string> words;
  for (const std::string& word : arguments) {
    if (words.size() > 1 && !word.starts_with('-') && is_list(words[words.size() - 2])) {
      words.back() += "," + word;
    } else {
      words.push_back(word);
    }
  }
  return words;
}

// Other programs add up a repeated flag, and here the last one wins.
void warn_of_repeated_lists(const cxxopts::ParseResult& result, const OptionSet& options) {
  for (const Option& option : options.options()) {
    const bool holds_several =
        option.placeholder == "LIST" || option.separator != Option().separator;
    if (holds_several && result.count(option.name) > 1) {
      log::warn(concat("only the last --", option.name,
                       " counts. For several, give it once, with '", option.separator,
                       "' between them."));
    }
  }
}

// A bare name is a preset, unless a file has that name. A folder does not count: data is often
// named as its preset is.
fs::path config_path(const fs::path& given) {
  std::error_code ignored;
  if (given.has_parent_path() || given.has_extension() || fs::is_regular_file(given, ignored)) {
    return given;
  }
  std::vector<std::string> presets;
  for (const auto& preset : fs::directory_iterator(installed_file("configs"), ignored)) {
    if (preset.path().stem() == given) {
      return preset.path();
    }
    presets.push_back(preset.path().stem());
  }
  std::ranges::sort(presets);
  throw InputError("--config: ", given, " is neither a file nor a preset. The presets are: ",
                   presets.empty() ? "not installed" : join(presets, ", "), ".");
}

}  // namespace

ParsedCommandLine parse_command_line(const Command& command, const OptionSet& options,
                                     const std::vector<std::string>& arguments) {
  const std::vector<std::string> joined =
      command.positional.empty() ? with_lists_joined(arguments, options) : arguments;
  std::vector<const char*> words{command.name.c_str()};
  for (const std::string& argument : joined) {
    words.push_back(argument.c_str());
  }
  cxxopts::Options parser = make_parser(command, options);
  cxxopts::ParseResult result;
  try {
    result = parser.parse(static_cast<int>(words.size()), words.data());
  } catch (const std::exception& error) {
    throw InputError(error.what(), ". See ", command.name, " --help.");
  }
  if (result.count("help") > 0) {
    return {.help = help_text(parser, command, options)};
  }
  if (result.count("version") > 0) {
    return {.help = version_text()};
  }

  const std::vector<std::string> names = options.names();
  for (const cxxopts::KeyValue& flag : result.arguments()) {
    // cxxopts would take the next flag for the value that the user forgot.
    const std::array apart{"--" + flag.key(), flag.value()};
    if (flag.value().starts_with("--") &&
        std::ranges::count(names, flag.value().substr(2, flag.value().find('=') - 2)) > 0 &&
        !std::ranges::search(joined, apart).empty()) {
      throw InputError("--", flag.key(), " needs a value, but ", flag.value(), " follows it");
    }
  }
  if (!result.unmatched().empty()) {
    refuse(result.unmatched().front(), command, options);
  }
  warn_of_repeated_lists(result, options);

  ParsedCommandLine parsed;
  for (const cxxopts::KeyValue& flag : result.arguments()) {
    if (flag.key() == "config") {
      parsed.configs.push_back(config_path(flag.value()));
      parsed.given.merge(apply_config_file(parsed.configs.back(), command.config_section, options,
                                           command.unused_config_keys));
    }
  }
  Assignments flags(options);
  for (const cxxopts::KeyValue& flag : result.arguments()) {
    if (flag.key() != "config" && flag.key() != "verbose") {
      flags.assign(flag.key(), flag.value());
      parsed.given.insert(flag.key());
    }
  }
  parsed.given = options.without_aliases(parsed.given);
  return parsed;
}

}  // namespace dalle
