# The emoji at 32 pixels with their names, as scripts/emoji.sh trains them.
# Needs: under four minutes on two CPU cores. Gives: rough likenesses of the emoji that it has seen,
# also in other skin tones, and no new objects; docs/recipes.md has figures.

vae:
  model: evqvae
  network: light
  image_size: 32
  ch_mult: [1, 1, 2]        # 8 x 8 tokens
  hidden_dim: 32
  num_res_blocks: 0         # a patch then gets the same token in every emoji
  num_tokens: 256
  emb_dim: 8
  batch_size: 16
  optimizer: muon
  learning_rate: 0.005
  lr_decay_rate: 1
  lr_schedule: linear
  final_lr_ratio: 0
  warmup_steps: 50
  adam_beta2: 0.95
  schedule_by_time: true
  max_time: 45
  val_fraction: 0.1
  log_every: 200
  eval_every: 2000
  num_images_save: 16

dalle:
  dim: 128
  depth: 2
  heads: 4
  dim_head: 32
  ff_dim: 256
  text_seq_len: 32
  num_text_tokens: 1024
  shift_tokens: true
  qk_norm: true
  zero_init: true
  skip_padding: true
  random_resize_crop_lower_ratio: 1
  null_cond_prob: 0.1
  batch_size: 32
  optimizer: muon
  learning_rate: 0.01
  weight_decay: 0.1
  lr_schedule: linear
  final_lr_ratio: 0
  warmup_steps: 30
  adam_beta2: 0.95
  schedule_by_time: true
  max_time: 120
  val_fraction: 0.1
  log_every: 200
  num_images_save: 8

clip:
  image_size: 32
  patch_size: 8
  text_seq_len: 32
  num_text_tokens: 1024
  dim_latent: 64
  text_dim: 64
  text_depth: 2
  visual_dim: 64
  visual_depth: 2
  batch_size: 128
  optimizer: muon
  learning_rate: 0.004
  lr_schedule: linear
  final_lr_ratio: 0
  warmup_steps: 30
  schedule_by_time: true
  max_time: 25
  val_fraction: 0.1
  log_every: 200
  num_images_save: 8

generate:
  num_images: 32
  batch_size: 32
  top_k: 0
  temperature: 0.6
  cond_scale: 2
