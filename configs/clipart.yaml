# A few thousand captioned pictures at 64 pixels, as scripts/clipart.sh trains them.
# Needs: ten minutes on two CPU cores. Gives: likenesses of the commonest kinds of picture, and
# blobs for the rest; docs/recipes.md has figures, and the flags for a longer run.

vae:
  model: evqvae
  network: light
  image_size: 64
  fit: pad                  # for photos, crop
  ch_mult: [1, 1, 2]        # 16 x 16 tokens
  hidden_dim: 32
  num_res_blocks: 0         # a token sees only its own patch, which keeps it easy to predict
  decoder_res_blocks: 3     # and the decoder sharpens it from its neighbours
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
  max_time: 190
  val_fraction: 0.05
  log_every: 500
  eval_every: 5000
  num_images_save: 16

dalle:
  dim: 128
  depth: 4
  heads: 4
  dim_head: 32
  ff_dim: 256
  text_seq_len: 32
  num_text_tokens: 2048
  shift_tokens: true
  qk_norm: true
  zero_init: true
  codebook_init: true
  pooled_text: true
  skip_padding: true
  random_resize_crop_lower_ratio: 1
  random_flip: true         # not if captions say left or right
  token_noise: 0.2
  word_dropout: 0.15
  null_cond_prob: 0.1
  loss_img_weight: 1000     # it need not learn the captions
  batch_size: 16
  optimizer: muon
  learning_rate: 0.01
  weight_decay: 0.1
  lr_schedule: linear
  final_lr_ratio: 0
  warmup_steps: 30
  adam_beta2: 0.95
  schedule_by_time: true
  max_time: 390
  val_fraction: 0.05
  log_every: 100
  eval_every: 1000
  num_images_save: 8

generate:
  num_images: 16
  batch_size: 16
  top_k: 0
  temperature: 0.8
  cond_scale: 2
