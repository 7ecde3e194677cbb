# Fashion-MNIST at 32 pixels, as scripts/fashion.sh trains it: about ten minutes on two CPU cores.
# docs/measurements.md has the results.

vae:
  image_size: 32
  num_layers: 2             # 8 x 8 tokens
  num_resnet_blocks: 1
  hidden_dim: 32
  emb_dim: 32
  num_tokens: 256
  kl_loss_weight: 1.0e-6    # without it only a tenth of the codes are used
  anneal_rate: 5.0e-5
  temp_min: 0.2
  batch_size: 32
  learning_rate: 0.003
  lr_decay_rate: 1
  lr_schedule: cosine
  warmup_steps: 50
  adam_beta2: 0.95
  epochs: 2
  val_fraction: 0.01
  log_every: 200
  eval_every: 1000
  num_images_save: 16

dalle:
  dim: 96
  depth: 3
  heads: 3
  dim_head: 32
  text_seq_len: 8
  attn_types: [axial_row, axial_col, conv_like]
  shift_tokens: true
  random_resize_crop_lower_ratio: 1
  null_cond_prob: 0.1       # for guidance
  batch_size: 32
  learning_rate: 0.005
  lr_schedule: cosine
  final_lr_ratio: 0.02
  warmup_steps: 100
  adam_beta2: 0.95
  epochs: 2
  val_fraction: 0.01
  log_every: 200
  num_images_save: 8

generate:
  num_images: 8
  batch_size: 8
  top_k: 0
  top_p: 0.9
  temperature: 0.9
  cond_scale: 2
