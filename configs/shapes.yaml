# The built-in shapes (dalle draw_shapes), as scripts/demo.sh trains them: a few minutes on two
# CPU cores. docs/measurements.md has the results.

vae:
  image_size: 32
  num_layers: 3             # 4 x 4 tokens
  num_resnet_blocks: 0      # each token then describes only its own cell, and is easier to predict
  hidden_dim: 32
  emb_dim: 32
  num_tokens: 512
  kl_loss_weight: 3.0e-6    # without it the codebook collapses to about ten codes
  anneal_rate: 2.0e-5
  temp_min: 0.2             # low, so that training ends close to the hard codes that are used later
  batch_size: 16
  learning_rate: 0.003
  lr_decay_rate: 1
  lr_schedule: cosine
  warmup_steps: 50
  adam_beta2: 0.95
  clip_grad_norm: 0.1
  epochs: 30
  val_fraction: 0.04
  log_every: 500
  eval_every: 2000
  num_images_save: 16

dalle:
  dim: 64
  depth: 3
  heads: 2
  dim_head: 32
  text_seq_len: 8
  attn_types: [axial_row, axial_col, conv_like]
  shift_tokens: true
  random_resize_crop_lower_ratio: 1   # a random crop would move the shape from its place
  batch_size: 16
  learning_rate: 0.006
  lr_schedule: cosine
  final_lr_ratio: 0.02
  warmup_steps: 50
  adam_beta2: 0.95
  epochs: 20
  val_fraction: 0.04
  log_every: 500
  eval_every: 2000
  num_images_save: 8

generate:
  num_images: 3
  temperature: 0.7
  top_p: 0.9
