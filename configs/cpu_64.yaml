# Your own pictures at 64 pixels, on a CPU.
# Needs: 5 minutes for train_vae and 10 for train_dalle; raise --max_time for better results.
# Gives: soft likenesses of the commonest kinds of picture.

vae:
  model: evqvae
  network: light
  image_size: 64
  ch_mult: [1, 1, 2]        # 16 x 16 tokens
  hidden_dim: 32
  num_res_blocks: 0
  decoder_res_blocks: 3
  num_tokens: 1024
  emb_dim: 8
  l1_loss: true
  clamp_loss: true
  batch_size: 16
  optimizer: muon
  learning_rate: 0.005
  lr_decay_rate: 1
  lr_schedule: linear
  final_lr_ratio: 0
  warmup_steps: 50
  adam_beta2: 0.95
  schedule_by_time: true
  max_time: 300
  val_fraction: 0.05
  log_every: 200
  eval_every: 2000
  num_images_save: 16

dalle:
  dim: 192
  depth: 4
  heads: 6
  dim_head: 32
  ff_dim: 384
  text_seq_len: 32
  num_text_tokens: 2048
  shift_tokens: true
  qk_norm: true
  zero_init: true
  codebook_init: true
  pooled_text: true
  skip_padding: true
  random_resize_crop_lower_ratio: 1
  token_noise: 0.2
  word_dropout: 0.15
  null_cond_prob: 0.1
  batch_size: 16
  optimizer: muon
  learning_rate: 0.005
  weight_decay: 0.1
  lr_schedule: linear
  final_lr_ratio: 0
  warmup_steps: 30
  adam_beta2: 0.95
  schedule_by_time: true
  max_time: 600
  val_fraction: 0.05
  log_every: 100
  eval_every: 500
  num_images_save: 8

generate:
  num_images: 16
  batch_size: 16
  top_k: 0
  temperature: 0.8
  cond_scale: 2
