#pragma once

#include <c10/core/Device.h>

#include "core/options.h"

namespace dalle {

// What ends a message about too little memory.
constexpr std::string_view kMemoryAdvice =
    "Lower --batch_size (and raise --ga_steps to match). A trainer also takes "
    "--activation_checkpointing, --optimizer adamw8bit, --offload_optimizer and, with several "
    "ranks, --shard_optimizer or train_dalle's --shard_weights; --dry_run shows what each saves.";

struct ScalingOptions {
  bool activation_checkpointing = false;
  bool shard_optimizer = false;
  bool offload_optimizer = false;
  bool dry_run = false;
  double rank_timeout = 600;
  int64_t planned_ranks = 1;  // for a dry run, which starts no other rank
  bool no_cuda_graph = false;
  std::string gpu_model;
  // train_dalle alone has these two.
  bool shard_weights = false;
  std::optional<int64_t> shard_degree;

  void declare(OptionSet& options) {
    options.begin_group("Memory", Lifetime::kRun);
    options.add("activation_checkpointing", activation_checkpointing,
                "Keep only each block's input, and recompute the rest in the backward pass");
    options.add("shard_optimizer", shard_optimizer,
                "Shard the optimizer state across ranks (ZeRO stage 1)");
    options.add("offload_optimizer", offload_optimizer,
                "Offload AdamW's state to host memory, or to disk when training on the CPU");
    options.begin_group("Memory", Lifetime::kInvocation);
    options.add("dry_run", dry_run,
                "Print the parameter count, FLOPs and memory, and exit without building the model");
    options.add("gpu_model", gpu_model,
                "Make --dry_run plan for GPUs that need not be here, such as h100 or a100-40gb");
    options.begin_group("Runtime", Lifetime::kInvocation);
    options.add("no_cuda_graph", no_cuda_graph,
                "Run each step eagerly, instead of replaying a CUDA graph");
    options.begin_group("Distributed training", Lifetime::kInvocation);
    options.add("rank_timeout", rank_timeout, {1, 1e6},
                "Collective timeout: seconds to wait for another rank before exiting");
  }

  void declare_sharding(OptionSet& options) {
    options.begin_group("Memory", Lifetime::kRun);
    options.add("shard_weights", shard_weights,
                "Shard weights, gradients and optimizer state across ranks (FSDP, ZeRO stage 3)");
    options.begin_group("Memory", Lifetime::kInvocation);
    options.add(
        "shard_degree", shard_degree, {2, 4096},
        "Shard among so many ranks, such as one machine's, and replicate across such groups "
        "(HSDP; default: all)");
  }

  // Among how many of so many ranks the weights are sharded; 1 if they are not.
  int64_t weight_shards(int64_t ranks) const {
    if (shard_degree && !shard_weights) {
      throw InputError("--shard_degree needs --shard_weights");
    }
    if (ranks > shard_degree && ranks % shard_degree.value_or(1) != 0) {
      throw InputError("--shard_degree ", shard_degree.value_or(1), " does not divide the ", ranks,
                       " ranks. Give one that does, or leave it out.");
    }
    return shard_weights ? std::min(ranks, shard_degree.value_or(ranks)) : 1;
  }

  // From a copy, which would undo the saving of offloading on the CPU.
  bool saves_in_background(c10::Device device) const {
    return !offload_optimizer || !device.is_cpu();
  }
};

}  // namespace dalle
