#include "train/loop/gpu_models.h"

#include <array>

namespace dalle {
namespace {

struct GpuModel {
  std::string_view name;
  int capability;
  int64_t gigabytes;  // powers of 1000, and no more than the card has with ECC on
};

constexpr auto kGpuModels = std::to_array<GpuModel>({
    {.name = "v100-16gb", .capability = 70, .gigabytes = 16},
    {.name = "v100-32gb", .capability = 70, .gigabytes = 32},
    {.name = "t4", .capability = 75, .gigabytes = 15},
    {.name = "a100-40gb", .capability = 80, .gigabytes = 40},
    {.name = "a100-80gb", .capability = 80, .gigabytes = 80},
    {.name = "a10", .capability = 86, .gigabytes = 23},
    {.name = "a6000", .capability = 86, .gigabytes = 48},
    {.name = "rtx3090", .capability = 86, .gigabytes = 24},
    {.name = "l4", .capability = 89, .gigabytes = 23},
    {.name = "l40s", .capability = 89, .gigabytes = 46},
    {.name = "rtx4090", .capability = 89, .gigabytes = 24},
    {.name = "h100", .capability = 90, .gigabytes = 80},
    {.name = "h200", .capability = 90, .gigabytes = 141},
    {.name = "b200", .capability = 100, .gigabytes = 180},
    {.name = "rtx5090", .capability = 120, .gigabytes = 32},
});

}  // namespace

Runtime planned_runtime(const std::string& gpu_model, const RuntimeOptions& options) {
  const auto* model = std::ranges::find(kGpuModels, ascii_lower(trim(gpu_model)), &GpuModel::name);
  if (model == kGpuModels.end()) {
    std::vector<std::string> names(kGpuModels.size());
    std::ranges::transform(kGpuModels, names.begin(), &GpuModel::name);
    throw InputError("--gpu_model: expected one of ", join(names, ", "), ", got '", gpu_model, "'");
  }
  const DeviceInfo info{.is_gpu = true,
                        .name = std::string(model->name),
                        .capability = model->capability,
                        .memory_bytes = model->gigabytes * 1'000'000'000};
  return {.info = info,
          .device = torch_device(info),
          .compute_type = scalar_type(options.precision_on(info).precision)};
}

}  // namespace dalle
