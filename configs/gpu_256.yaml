# Your own pictures at 256 pixels, on one GPU. A starting point: it has not been run.
# Needs: by estimate 24 GB of GPU memory, 100,000 captioned pictures or more, and days.
# Gives: a VQGAN of 16 x 16 tokens, and a transformer of 140 million parameters.
# To skip the first half, give train_dalle --taming instead of --vae_path.

vae:
  model: evqgan
  image_size: 256
  ch_mult: [1, 1, 2, 2, 4]  # 16 x 16 tokens
  num_tokens: 8192
  emb_dim: 8
  normalise_codes: true
  random_resize_crop_lower_ratio: 0.75
  disc_start: 20000         # once the reconstructions are good enough to fool it
  batch_size: 6
  ga_steps: 2
  learning_rate: 1.0e-4
  lr_decay_rate: 1
  lr_schedule: cosine
  warmup_steps: 1000
  schedule_steps: 100000
  max_steps: 100000
  adam_beta1: 0.5
  adam_beta2: 0.9
  clip_grad_norm: 1
  val_fraction: 0.002
  eval_every: 2000

dalle:
  dim: 768
  depth: 16
  heads: 12
  dim_head: 64
  ff_dim: 2048
  text_seq_len: 128
  shift_tokens: true
  qk_norm: true
  zero_init: true
  codebook_init: true
  skip_padding: true
  random_flip: true         # not if captions say left or right
  token_noise: 0.2
  word_dropout: 0.15
  null_cond_prob: 0.1
  vae_precision: bf16       # in fp32, encoding the crops would take most of each step
  batch_size: 32
  ga_steps: 4
  optimizer: muon
  learning_rate: 0.001
  weight_decay: 0.05
  lr_schedule: linear
  final_lr_ratio: 0
  warmup_steps: 500
  schedule_steps: 100000
  max_steps: 100000
  adam_beta2: 0.95
  ema_decay: 0.999          # so that a checkpoint from before the end samples well too
  val_fraction: 0.002
  eval_every: 2000

generate:
  num_images: 32
  batch_size: 32
  top_k: 0
  top_p: 0.95
  cond_scale: 3
