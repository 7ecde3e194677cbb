# 20,000 Fashion-MNIST pictures at 32 pixels, as scripts/fashion.sh trains them.
# Needs: five minutes on two CPU cores. Gives: recognisable clothes; docs/recipes.md has figures.

vae:
  model: evqvae
  network: light
  image_size: 32
  ch_mult: [1, 1, 2]        # 8 x 8 tokens
  hidden_dim: 32
  num_res_blocks: 0
  decoder_res_blocks: 3
  num_tokens: 1024
  emb_dim: 8
  l1_loss: true
  clamp_loss: true
  batch_size: 16
  optimizer: muon
  learning_rate: 0.008
  lr_decay_rate: 1
  lr_schedule: linear
  final_lr_ratio: 0
  warmup_steps: 50
  adam_beta2: 0.95
  schedule_by_time: true
  max_time: 100
  val_fraction: 0.025
  log_every: 200
  eval_every: 2000
  num_images_save: 16

dalle:
  dim: 96
  depth: 3
  heads: 3
  dim_head: 32
  ff_dim: 256
  text_seq_len: 8
  shift_tokens: true
  qk_norm: true
  zero_init: true
  codebook_init: true
  pooled_text: true
  token_noise: 0.1
  random_resize_crop_lower_ratio: 1   # so the pictures are encoded only once
  null_cond_prob: 0.1       # for guidance
  batch_size: 16
  optimizer: muon
  learning_rate: 0.01
  weight_decay: 0.03
  lr_schedule: linear
  final_lr_ratio: 0
  warmup_steps: 30
  adam_beta2: 0.95
  schedule_by_time: true
  max_time: 200
  val_fraction: 0.025
  log_every: 200
  num_images_save: 8

generate:
  num_images: 8
  batch_size: 8
  top_k: 0
  cond_scale: 3
  cond_ramp: 1              # a constant scale that strong would make the samples alike
