#include "checkpoint/resize.h"

#include "checkpoint/models.h"
#include "core/log.h"
#include "models/aspect_buckets.h"

namespace dalle {

void resize_dalle(Checkpoint& checkpoint, ImageSize size) {
  const ImageGeometry before = load_image_tokenizer(checkpoint)->geometry();
  if (before.size() == size) {
    return;
  }
  if (!is_dalle_family(checkpoint) || before.has_two_scales()) {
    throw InputError(checkpoint.path(), " works only at --image_size ", before.size().text(),
                     ". Leave that out.");
  }
  set_image_size(checkpoint, size);
  const Grid from = before.grid;
  const Grid to = load_image_tokenizer(checkpoint)->geometry().grid;
  const auto options = options_from<TransformerOptions>(checkpoint.values("transformer"));
  const int positions = count_positions(options, {.grid = to});

  // Of a table whose last rows are those of the cells.
  const auto stretch = [&](const std::string& name, Grid old_cells, Grid new_cells) {
    const Tensor table = checkpoint.tensor(name).to(torch::kFloat);
    if (table.dim() != 2 || table.size(0) < old_cells.cells() || table.size(1) == 0) {
      throw InputError(checkpoint.path(), " is damaged: '", name, "' does not fit its grid");
    }
    const int64_t first = table.size(0) - old_cells.cells();
    checkpoint.put_tensor(
        name, torch::cat({table.slice(0, 0, first),
                          stretch_positions(table.slice(0, first), old_cells, new_cells)}));
  };
  if (options.rotary_emb) {
    stretch("transformer.rotary_angles", from, to);
  } else {
    stretch("transformer.image_rows", {from.height, 1}, {to.height, 1});
    stretch("transformer.image_columns", {1, from.width}, {1, to.width});
  }
  if (options.has_layers_of(AttentionType::kSparse)) {
    put_sparse_layout(checkpoint, random_block_layout(positions, /*seed=*/0));
  }
  log::info(concat("Resizing the model from ", before.size().description(), " to ",
                   size.description(), " pixels"));
}

}  // namespace dalle
