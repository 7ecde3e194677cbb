#pragma once

#include <filesystem>

#include "dalle/core/options.h"
#include "dalle/models/vae/lpips.h"

namespace dalle {

void declare_lpips_path(OptionSet& options, std::filesystem::path& folder);

// `folder` holds VGG-16's weights, under torchvision's names, and may hold the lpips package's
// vgg.pth, which otherwise is the installed one. Without a folder, VGG-16 is downloaded once.
Lpips load_lpips(const std::filesystem::path& folder, torch::Device device);

}  // namespace dalle
