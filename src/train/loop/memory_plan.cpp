#include "train/loop/memory_plan.h"

#include <iomanip>

#include "runtime/memory.h"
#include "train/sharding/weight_shards.h"

namespace dalle {
namespace {

constexpr double kFloatBytes = 4;
// LibTorch's code and buffers that the first step brings in.
constexpr double kLateCodeBytes = 50e6;
// A CUDA context with cuBLAS's and cuDNN's workspaces.
constexpr double kGpuContextBytes = 1e9;
// Freed blocks do not all fit what is asked for next.
constexpr double kFragmentation = 1.2;

// Of a parameter.
double state_bytes(OptimizerKind kind) {
  if (kind == OptimizerKind::kAdamW8Bit) {
    return 2 * (1 + kFloatBytes / Moment::kBlock);
  }
  // Muon's one momentum covers nearly all of a large model, and its products need the rest.
  return kind == OptimizerKind::kMuon ? 1.5 * kFloatBytes : 2 * kFloatBytes;
}

double shard_count(const PlannedRun& run) {
  return static_cast<double>(run.options.scaling.weight_shards(run.ranks));
}

double compute_bytes(const PlannedRun& run) {
  return static_cast<double>(c10::elementSize(run.runtime.compute_type));
}

// What is whole on a rank although the weights are sharded.
double gathered_bytes(const PlannedRun& run) {
  const Footprint::Matrices& matrices = run.footprint.matrices;
  const double resident = 2 * kFloatBytes * (run.footprint.parameters - matrices.all);
  const double layers = compute_bytes(run) * std::min(2 * matrices.of_a_layer, matrices.all);
  // A CPU keeps room to send and to receive each of a layer's matrices.
  const double gradients = run.runtime.device.is_cpu()
                               ? 2 * matrices.of_a_layer
                               : (WeightShards::kGradientsInFlight + 1) * matrices.largest;
  return resident + layers + kFloatBytes * gradients;
}

// A ring passes each value round once to gather or scatter it, and twice to all-reduce it.
double sharded_bytes_sent(const PlannedRun& run) {
  const Footprint::Matrices& matrices = run.footprint.matrices;
  const double shards = shard_count(run);
  const double replicas = static_cast<double>(run.ranks) / shards;
  const auto passes =
      static_cast<double>(run.options.ga_steps * (run.options.prior_folder.empty() ? 1 : 2));
  // At either end of the model, the last two layers are still there.
  const double layers =
      std::min(matrices.layers, 2.0) + 2 * passes * std::max(matrices.layers - 2, 0.0);
  const bool uses_muon = run.options.optimizer.optimizer == OptimizerKind::kMuon;
  const double muon_bytes = run.runtime.compute_type == torch::kBFloat16 ? 2 : kFloatBytes;
  const double within = compute_bytes(run) * layers * matrices.of_a_layer +
                        kFloatBytes * passes * matrices.layers * matrices.of_a_layer +
                        2 * kFloatBytes * (run.footprint.parameters - matrices.all) +
                        (uses_muon ? 2 * muon_bytes * matrices.all / shards : 0);
  const double across = 2 * kFloatBytes * run.footprint.parameters / shards;
  return within * (shards - 1) / shards + across * (replicas - 1) / replicas;
}

std::string precision_name(const Runtime& runtime) {
  return std::ranges::find_if(
             precision_names().rbegin(), precision_names().rend(),
             [&](const auto& choice) { return scalar_type(choice.second) == runtime.compute_type; })
      ->first;
}

std::string describe_fit(const MemoryPlan& plan, const DeviceInfo& gpu) {
  const auto room = static_cast<double>(gpu.memory_bytes);
  const std::string has = "each GPU has " + format_bytes(room);
  if (plan.total() > room) {
    return concat("no: ", has, ". ", kMemoryAdvice);
  }
  constexpr double kSafeShare = 0.8;
  return plan.total() <= kSafeShare * room
             ? "yes: " + has
             : concat("perhaps: ", has, ", and the estimate can be a fifth too low");
}

}  // namespace

double bytes_sent(const PlannedRun& run) {
  if (shard_count(run) > 1) {
    return sharded_bytes_sent(run);
  }
  const auto ranks = static_cast<double>(run.ranks);
  const double rounds = run.options.scaling.shard_optimizer ? 3 : 2;
  return rounds * kFloatBytes * run.footprint.parameters * (ranks - 1) / ranks;
}

MemoryPlan plan_memory(const PlannedRun& run) {
  const auto& [footprint, options, runtime, ranks, picture_bytes] = run;
  const ScalingOptions& scaling = options.scaling;
  const bool on_cpu = runtime.device.is_cpu();
  const bool in_16_bits = runtime.compute_type != torch::kFloat;
  const double rows =
      std::ceil(static_cast<double>(options.batch_size) / static_cast<double>(ranks));
  const bool is_sharded = shard_count(run) > 1;
  const double parameters = footprint.parameters / shard_count(run);
  const double model = kFloatBytes * parameters;
  const double state = state_bytes(options.optimizer.optimizer) * parameters;

  MemoryPlan plan{
      .program = on_cpu ? static_cast<double>(resident_bytes()) + kLateCodeBytes +
                              rows * picture_bytes * static_cast<double>(options.num_workers + 2)
                        : kGpuContextBytes,
      .weights = model * (options.ema_decay > 0 ? 2 : 1) + kFloatBytes * footprint.frozen,
      .gradients = model,
      .optimizer = state / static_cast<double>(scaling.shard_optimizer && !is_sharded ? ranks : 1),
      .gathered = is_sharded ? gathered_bytes(run) : 0};
  const bool offloads =
      scaling.offload_optimizer && options.optimizer.optimizer != OptimizerKind::kMuon;
  const double offloaded = offloads ? std::exchange(plan.optimizer, 0) : 0;
  const double copy =
      scaling.saves_in_background(runtime.device) && !is_sharded ? plan.weights + state : 0;
  plan.weights += kFloatBytes * footprint.base_model;
  if (on_cpu) {
    // The copy is written early in the next step, when half of it fits in room that is free.
    plan.checkpoint = copy / 2;
  } else {
    // Pinned blocks are rounded up to powers of two.
    constexpr double kPinnedExcess = 4.0 / 3;
    plan.host_copy = copy;
    plan.pinned = kPinnedExcess * offloaded;
  }

  // In 16 bits the stream and the norms stay in fp32, and the weights get a narrow copy, which
  // recomputation drops.
  const bool keeps_narrow_weights = in_16_bits && !scaling.activation_checkpointing;
  const double value_bytes = keeps_narrow_weights ? 3 : kFloatBytes;
  const double kept =
      rows * footprint.kept * value_bytes + (keeps_narrow_weights && !is_sharded ? model / 2 : 0);
  const double working = rows * footprint.working * value_bytes + kFloatBytes * footprint.scratch;
  // In a step's first pass the gradients take the room of the activations, as those are freed.
  const bool has_one_pass = options.ga_steps == 1 && options.prior_folder.empty();
  const double reused = has_one_pass && !is_sharded ? std::min(kept, model) / 2 : 0;
  plan.activations =
      kFragmentation * std::max(kept + working, rows * footprint.encoding * kFloatBytes) - reused;
  return plan;
}

std::string describe_plan(const PlannedRun& run) {
  const MemoryPlan plan = plan_memory(run);
  const auto line = [](std::string_view name, const auto& value) {
    return concat(std::left, std::setw(20), name, std::setprecision(3), value, "\n");
  };
  const int64_t samples =
      run.options.samples_per_step() * (run.options.prior_folder.empty() ? 1 : 2);
  std::string text =
      line("Parameters:", std::llround(run.footprint.parameters)) +
      line("FLOPs per step:", run.footprint.flops * static_cast<double>(samples)) +
      line("Ranks:", concat(run.ranks, shard_count(run) > 1 ? ", with sharded weights" : "")) +
      line("Memory per rank:", concat(format_bytes(plan.total()), ", estimated, on ",
                                      run.runtime.info.name, " in ", precision_name(run.runtime)));
  for (const auto& [name, bytes] :
       {std::pair{"  program", plan.program},
        {"  weights", plan.weights},
        {"  gradients", plan.gradients},
        {"  optimizer", plan.optimizer},
        {"  activations", plan.activations},
        shard_count(run) > 1 ? std::pair{"  gathered", plan.gathered}
                             : std::pair{"  saving", plan.checkpoint}}) {
    text += line(name, format_bytes(bytes));
  }
  if (run.runtime.info.is_gpu) {
    text += line("Fits:", describe_fit(plan, run.runtime.info));
  }
  if (plan.host(1) > 0) {
    text += line("Host memory:", concat(format_bytes(plan.host_copy), " for rank 0's saves, and ",
                                        format_bytes(plan.pinned), " pinned by each rank"));
  }
  if (run.ranks > 1) {
    text += line("Sent per step:", format_bytes(bytes_sent(run)) + " by each rank");
  }
  return text;
}

}  // namespace dalle
