#include "cli/deepspeed_config.h"

#include <nlohmann/json.hpp>

#include "core/files.h"
#include "core/json_depth.h"
#include "core/log.h"

namespace dalle::cli {
namespace {

using nlohmann::json;

constexpr uint64_t kMaxBytes = 1 << 20;
constexpr const char* kZero = "zero_optimization";

// Stage 2 shards gradients too, so only --shard_weights saves as much.
OptionValues options_for(const json& zero, bool can_shard_weights) {
  const json stage = zero.is_boolean() ? json(zero ? 1 : 0) : zero.value("stage", json(0));
  if (!stage.is_number_integer() || stage < 0 || stage > 3) {
    throw InputError("expected a ", kZero, ".stage of 0 to 3, got ", stage.dump());
  }
  OptionValues values{{"shard_optimizer", "false"}};
  if (can_shard_weights) {
    values["shard_weights"] = "false";
  }
  const bool shards_weights = stage > 1 && can_shard_weights;
  if (stage > 0) {
    values[shards_weights ? "shard_weights" : "shard_optimizer"] = "true";
  }
  if (zero.is_boolean()) {
    return values;
  }
  if (zero.value("cpu_offload", false) ||
      zero.value("/offload_optimizer/device"_json_pointer, "none") != "none") {
    values["offload_optimizer"] = "true";
  }
  if (const int64_t degree = zero.value("mics_shard_size", int64_t{-1});
      degree > 1 && shards_weights) {
    values["shard_degree"] = std::to_string(degree);
  }
  return values;
}

void read_deepspeed_config(const fs::path& path, const OptionSet& options) {
  const json config = json::parse(shallow_json(read_file(path, kMaxBytes)), nullptr,
                                  /*allow_exceptions=*/true, /*ignore_comments=*/true);
  const OptionValues values = options_for(config.value(kZero, json::object()),
                                          std::ranges::count(options.names(), "shard_weights") > 0);
  options.assign(values);
  std::vector<std::string> flags;
  flags.reserve(values.size());
  for (const auto& [name, value] : values) {
    flags.push_back(concat("--", name, value == "true" ? "" : "=" + value));
  }
  log::info(concat("--deepspeed_config gives ", join(flags, " "),
                   ". Only ZeRO's stage, optimizer offloading and mics_shard_size are read: give "
                   "the rest as flags, such as --precision and --ga_steps."));
}

}  // namespace

void add_deepspeed_config_flag(OptionSet& options) {
  const auto parse = [&options](const std::string& path) {
    try {
      read_deepspeed_config(path, options);
    } catch (const json::exception& error) {
      const std::string_view cause = error.what();
      throw InputError(fs::path(path), " is not a DeepSpeed config in UTF-8 JSON:",
                       cause.substr(cause.find(']') + 1));
    }
  };
  options.add({.name = "deepspeed_config",
               .help = "DeepSpeed's JSON: ZeRO stage 1 is --shard_optimizer, and in train_dalle 2 "
                       "and 3 are --shard_weights",
               .placeholder = "PATH",
               .parse = parse,
               .text = [] { return ""; }});
}

std::set<std::string> with_deepspeed_stage(std::set<std::string> given) {
  if (given.contains("deepspeed_config")) {
    given.insert({"shard_optimizer", "shard_weights"});
  }
  return given;
}

}  // namespace dalle::cli
