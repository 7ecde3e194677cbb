#pragma once

#include "checkpoint/checkpoint.h"
#include "core/image_size.h"

namespace dalle {

// Makes a DALL-E without training state into one for pictures of this size. Its positions are
// stretched over the new grid, so it needs some training before it draws well there.
void resize_dalle(Checkpoint& checkpoint, ImageSize size);

}  // namespace dalle
