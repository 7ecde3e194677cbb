# Your own pictures at 128 pixels, on one GPU. It is clipart.yaml scaled up, and has not been run.
# Needs: 15 minutes for train_vae and 45 for train_dalle, and by estimate 8 GB of GPU memory. With
# under 100,000 pictures it may overfit; then sample from dalle.best.safetensors.
# Gives: 16 x 16 tokens, and a transformer of 38 million parameters.

vae:
  model: evqvae
  network: light
  image_size: 128
  ch_mult: [1, 1, 2, 4]     # 16 x 16 tokens
  hidden_dim: 64
  num_res_blocks: 1
  decoder_res_blocks: 8
  num_tokens: 4096
  emb_dim: 8
  l1_loss: true
  clamp_loss: true
  lpips_weight: 0.5
  random_resize_crop_lower_ratio: 0.75
  batch_size: 32
  optimizer: muon
  learning_rate: 0.002
  lr_decay_rate: 1
  lr_schedule: linear
  final_lr_ratio: 0
  warmup_steps: 200
  adam_beta2: 0.95
  schedule_by_time: true
  max_time: 900
  val_fraction: 0.02
  log_every: 200
  eval_every: 5000

dalle:
  dim: 512
  depth: 8
  heads: 8
  dim_head: 64
  ff_dim: 1408
  text_seq_len: 64
  shift_tokens: true
  qk_norm: true
  zero_init: true
  codebook_init: true
  pooled_text: true
  skip_padding: true
  random_flip: true         # not if captions say left or right
  token_noise: 0.2
  word_dropout: 0.15
  null_cond_prob: 0.1
  loss_img_weight: 1000     # it need not learn the captions
  vae_precision: bf16
  batch_size: 64
  optimizer: muon
  learning_rate: 0.002
  weight_decay: 0.1
  lr_schedule: linear
  final_lr_ratio: 0
  warmup_steps: 200
  adam_beta2: 0.95
  ema_decay: 0.999          # so that the best weights sample well, wherever they fall
  schedule_by_time: true
  max_time: 2700
  val_fraction: 0.02
  log_every: 200
  eval_every: 2000

generate:
  num_images: 32
  batch_size: 32
  top_k: 0
  temperature: 0.8
  cond_scale: 2
