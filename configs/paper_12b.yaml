# The layout of "Zero-Shot Text-to-Image Generation" (Ramesh et al. 2021). Only a few steps of it have
# run, on a CPU and with 2 of its 64 layers: see docs/scaling.md.
# Needs: 8 GPUs of 80 GB, by calculation. The paper used 1,024 GPUs and 250 million captioned pictures.
# Gives: 32 x 32 tokens of 8,192, and a transformer of 12 billion parameters.

vae:
  # For OpenAI's trained weights instead, give train_dalle no --vae_path.
  model: openai
  image_size: 256
  num_tokens: 8192
  kl_loss_weight: 6.6e-8    # the paper's 6.6, over the 512 x 256 x 256 x 3 values of a step
  kl_warmup_steps: 5000
  temp_min: 0.0625
  temp_anneal_steps: 150000
  batch_size: 8
  ga_steps: 64
  learning_rate: 1.0e-4
  lr_decay_rate: 1
  lr_schedule: cosine
  final_lr_ratio: 0.0125
  schedule_steps: 1200000
  max_steps: 3000000
  weight_decay: 1.0e-4
  ema_decay: 0.999

dalle:
  dim: 3968
  depth: 64
  heads: 62
  dim_head: 64
  ff_dim: 10560             # GEGLU has three matrices where the paper has two of 4 x dim
  text_seq_len: 256
  num_text_tokens: 16384
  bpe_dropout: 0.1
  # Counting from 1, layer i has columns where (i - 2) mod 4 = 0, and the last a window.
  attn_types: [
    axial_row, axial_col, axial_row, axial_row, axial_row, axial_col, axial_row, axial_row,
    axial_row, axial_col, axial_row, axial_row, axial_row, axial_col, axial_row, axial_row,
    axial_row, axial_col, axial_row, axial_row, axial_row, axial_col, axial_row, axial_row,
    axial_row, axial_col, axial_row, axial_row, axial_row, axial_col, axial_row, axial_row,
    axial_row, axial_col, axial_row, axial_row, axial_row, axial_col, axial_row, axial_row,
    axial_row, axial_col, axial_row, axial_row, axial_row, axial_col, axial_row, axial_row,
    axial_row, axial_col, axial_row, axial_row, axial_row, axial_col, axial_row, axial_row,
    axial_row, axial_col, axial_row, axial_row, axial_row, axial_col, axial_row, conv_like]
  conv_window: centred
  conv_kernel_size: 11
  batch_size: 32            # times ga_steps, the paper's 1,024
  ga_steps: 32
  shard_weights: true
  activation_checkpointing: true
  learning_rate: 4.5e-4
  warmup_steps: 5000
  lr_decay: true
  adam_beta2: 0.96
  weight_decay: 0.045
  clip_grad_norm: 4
  ema_decay: 0.9996         # the paper's 0.99 every 25 steps
  max_steps: 430000

generate:
  num_images: 512           # of which the paper kept the best 32, as --clip PATH --keep 32 does
  top_k: 0
