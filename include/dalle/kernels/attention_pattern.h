#pragma once

#include <cstdint>
#include <vector>

namespace dalle {

enum class AttentionType : uint8_t { kFull, kAxialRow, kAxialColumn, kConvLike, kSparse };

// The cells of an image's tokens.
struct Grid {
  int height = 0;
  int width = 0;

  int cells() const { return height * width; }
};

// How far a conv_like query reaches from its own cell.
struct ConvWindow {
  int above = 4;
  int left = 4;
  int right = 0;
};

// For the sparse type: which blocks of 16 positions see which.
struct BlockLayout {
  static constexpr int kBlockSize = 16;

  int blocks = 0;
  std::vector<uint8_t> allowed;  // [query block, key block]
};

// DALLE-pytorch's layout: each block sees its local group of four, the first 16 blocks, and
// positions / 64 blocks drawn at random.
BlockLayout random_block_layout(int positions, uint64_t seed);

// Which keys a query sees. Positions are the text, start token included, then the cells row by row.
struct AttentionPattern {
  AttentionType type = AttentionType::kFull;
  int text_positions = 0;
  Grid grid;
  ConvWindow window;
  BlockLayout layout;

  // The one definition of every pattern. Masks, tile plans and decoding all derive from it.
  bool allows(int query, int key) const {
    if (key >= query) {
      return key == query;
    }
    if (type == AttentionType::kSparse) {
      constexpr int kSize = BlockLayout::kBlockSize;
      return layout.allowed[query / kSize * layout.blocks + key / kSize] != 0;
    }
    if (type == AttentionType::kFull || key < text_positions) {
      return true;
    }
    const int query_cell = query - text_positions;
    const int key_cell = key - text_positions;
    const int up = query_cell / grid.width - key_cell / grid.width;
    const int left = query_cell % grid.width - key_cell % grid.width;
    if (type == AttentionType::kConvLike) {
      return up <= window.above && left <= window.left && -left <= window.right;
    }
    return type == AttentionType::kAxialRow ? up == 0 : left == 0;
  }
};

}  // namespace dalle
