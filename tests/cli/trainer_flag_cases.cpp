#include "cli/flag_case_parts.h"

namespace dalle {
namespace {

// `path_flag` names the source, and `checkpoint` is one that this trainer wrote.
Cases training_cases(const std::string& path_flag, const std::string& checkpoint) {
  const std::string prior = "--prior_folder {in}/other";
  return joined(
      {source_cases(path_flag, Effect::kWeights, " --max_steps 4"),
       {weights("--config {in}/config.yaml"),
        weights("--seed 1"),
        weights("--precision bf16"),
        weights("--batch_size 2"),
        weights("--ga_steps 2"),
        weights("--max_steps 3"),
        weights("--epochs 1", "--max_steps 5"),
        says("--num_workers 9", "skipping",
             "--num_workers 0 --batch_size 2 --max_steps 1 " + path_flag + " {in}/broken"),
        weights("--learning_rate 0.1"),
        weights("--warmup_steps 9"),
        weights("--lr_schedule linear"),
        weights("--schedule_steps 2", "--lr_schedule cosine"),
        says("--schedule_by_time", "needs --max_time"),
        weights("--final_lr_ratio 0.5", "--lr_schedule cosine"),
        metrics("--lr_decay",
                "--learning_rate 0.00001 --clip_grad_norm 1e-12 --batch_size 10 --max_steps 30"),
        weights("--clip_grad_norm 1e-9"),
        weights("--weight_decay 1"),
        weights("--adam_beta1 0.1"),
        weights("--adam_beta2 0.1"),
        weights("--optimizer muon"),
        weights("--muon_rate_factor 2", "--optimizer muon"),
        weights("--ema_decay 0.5"),
        says("--dry_run", "FLOPs per step"),
        says("--processes 2", "Sent per step", "--dry_run"),
        says("--gpus 0,1", "Sent per step", "--dry_run"),
        says("--gpu_model h100", "on h100 in bf16", "--dry_run"),
        weights("--init_from " + checkpoint),
        weights(prior),
        weights("--prior_weight 9", prior),
        weights("--prior_captions {in}/table.csv", prior),
        weights("--val_fraction 0.5"),
        says("--patience 1", "Stopping early",
             "--val_fraction 0.3 --eval_every 1 --learning_rate 0 --max_steps 3"),
        metrics("--val_folder {in}/other", "--eval_every 2"),
        weights("--synthetic_data"),
        files("--output_dir elsewhere"),
        says("--resume", "already at step", "--output_dir {in}/run"),
        files("--keep_n_checkpoints 1"),
        files("--save_every_n_steps 1", "--keep_n_checkpoints 2"),
        metrics("--log_every 1"),
        files("--eval_every 1"),
        pictures("--num_images_save 1", "--eval_every 2"),
        weights("--shuffle_buffer 2", path_flag + " {in}/shards --wds jpg,txt"),
        metrics("--val_captions {in}/table.csv", "--eval_every 2"),
        weights("--random_resize_crop_lower_ratio 0.2")}});
}

// With the flags of the projects that we replace.
Cases trainer_cases(const std::string& checkpoint) {
  const std::string shards = "--train_dir {in}/shards";
  return joined({runtime_cases(),
                 training_cases("--train_dir", checkpoint),
                 {says("--fp16", "Precision: fp16"),
                  says("--precision 16", "Precision: fp16"),
                  metrics("--val_dir {in}/other", "--eval_every 2"),
                  weights("--train_dir {in}/other"),
                  weights("--fake_data"),
                  files("--log_dir elsewhere"),
                  files("--backup_steps 1", "--keep_n_checkpoints 2"),
                  files("--image_log_steps 1"),
                  says("--amp", "already mixes"),
                  says("--deepspeed", "starts the ranks"),
                  says("--distributed_backend horovod", "starts the ranks"),
                  says("--distr_backend horovod", "starts the ranks"),
                  says("--local_rank 0", "LOCAL_RANK"),
                  says("--wandb", "Weights & Biases"),
                  says("--wandb_name a", "Weights & Biases"),
                  says("--wandb_entity a", "Weights & Biases"),
                  says("--log_images", "always written"),
                  says("--backup", "--keep_n_checkpoints"),
                  says("--backup_dir a", "--keep_n_checkpoints"),
                  says("--wds_keys png,txt", "no sample in the shards", shards),
                  says("--web_dataset", "--wds is not used"),
                  weights("--resize_ratio 0.2"),
                  says("--use_tpus", "no TPU backend")}});
}

Cases vqgan_cases() {
  const std::string light = "--model vqvae --network light --ch_mult 1 1 1";
  const std::string taming = "--model vqvae --hidden_dim 32 --ch_mult 1,1, --z_channels 4";
  const std::string gan = "--disc_weight 1 --disc_start 0 --disc_dim 4";
  const std::string lpips = "--lpips_path {data}/judges/lpips";
  return {weights("--model fsq", light),
          weights("--quantiser logits", light),
          weights("--normalise_codes", light),
          weights("--fsq_levels 2,8", light + " --model fsq"),
          weights("--two_scales", light),
          weights("--transparent", light),
          weights("--logit_laplace", light),
          weights("--network light", taming),
          weights("--ch_mult 1 2", light),
          weights("--num_res_blocks 1", light),
          weights("--decoder_res_blocks 1", light),
          weights("--z_channels 5", taming),
          weights("--attn_resolutions 8", taming),
          weights("--dropout 0.5", taming),
          weights("--quant_beta 9", light),
          weights("--codebook_weight 9", light),
          weights("--quant_ema", light),
          weights("--quant_ema_decay 0.5", light + " --quant_ema"),
          weights("--quant_ema_eps 1", light + " --quant_ema"),
          weights("--revive_below 0", light),
          weights("--lpips_weight 1", lpips),
          says("--lpips_path {in}/data", "cannot load LPIPS", lpips + " --lpips_weight 1"),
          weights("--disc_weight 2", gan),
          weights("--disc_start 1", gan),
          weights("--disc_dim 5", gan),
          weights("--disc_layers 1", gan)};
}

// For train_dalle and train_clip.
Cases caption_cases() {
  return {weights("--image_text_folder {in}/other"),
          weights("--tokenizer clip"),
          weights("--num_text_tokens 260"),
          weights("--bpe_path {data}/reference/tokenizer.json --hug"),
          says("--hug", "exit status 0", "--bpe_path {data}/reference/tokenizer.json"),
          weights("--chinese"),
          weights("--text_seq_len 3"),
          says("--truncate_captions=false", "will be truncated",
               "--truncate_captions --text_seq_len 2")};
}

}  // namespace

Cases clip_cases() {
  Cases cases = joined(
      {runtime_cases(),
       training_cases("--image_text_folder", "{in}/run/clip.pt"),
       caption_cases(),
       {weights("--clip_path {in}/run/clip.pt", "--max_steps 4 --learning_rate 0"),
        weights("--image_size 4"), weights("--patch_size 2"), weights("--image_mean 0.1,0.2,0.3"),
        weights("--image_std 2"), weights("--dim_latent 5")}});
  for (const char* side : {"--text_", "--visual_"}) {
    for (const char* flag : {"dim 8", "depth 2", "heads 1", "ff_dim 3", "exact_gelu"}) {
      cases.push_back(weights(std::string(side) + flag));
    }
  }
  return cases;
}

Cases vae_cases() {
  return joined(
      {trainer_cases("{in}/run/vae.pt"),
       vqgan_cases(),
       {weights("--image_folder {in}/other"),
        weights("--vae_path {in}/run/vae.pt", "--max_steps 4 --learning_rate 0"),
        weights("--ckpt_path {in}/run/vae.pt", "--max_steps 4 --learning_rate 0"),
        weights("--image_size 8"),
        weights("--img_size 8"),
        weights("--transparent"),
        weights("--clamp_loss", "--image_folder {in}/white --learning_rate 0.1 --max_steps 9"),
        weights("--freeze_encoder", "--init_from {in}/run/vae.pt"),
        weights("--num_tokens 9"),
        weights("--num_layers 1"),
        weights("--num_resnet_blocks 1"),
        weights("--emb_dim 5"),
        weights("--codebook_dim 5"),
        weights("--hidden_dim 5"),
        weights("--smooth_l1_loss"),
        weights("--l1_loss"),
        weights("--temp_anneal_steps 2"),
        weights("--kl_warmup_steps 9", "--kl_loss_weight 1"),
        weights("--kl_loss_weight 1"),
        weights("--straight_through"),
        weights("--reinmax", "--straight_through"),
        weights("--lr_decay_rate 0.1"),
        weights("--starting_temp 3"),
        weights("--temp_min 2"),
        weights("--anneal_rate 0.1", "--max_steps 103")}});
}

Cases dalle_cases() {
  const std::string vae = "--vae_path {in}/run/vae.pt ";
  const std::string gumbel = "{data}/reference/taming_gumbel";
  const std::string tuned = "--init_from {in}/run/dalle.pt";
  Cases own_vae =
      joined({trainer_cases("{in}/run/dalle.pt"),
              caption_cases(),
              {weights("--image_size 8"),
               weights("--img_size 8"),
               weights("--dalle_path {in}/run/dalle.pt", "--max_steps 4 --learning_rate 0"),
               weights("--ckpt_path {in}/run/dalle.pt", "--max_steps 4 --learning_rate 0"),
               files("--no_token_cache", "--resize_ratio 1"),
               weights("--null_cond_prob 1"),
               weights("--random_flip"),
               weights("--word_dropout 0.5"),
               weights("--token_noise 1"),
               weights("--codebook_init"),
               weights("--pooled_text"),
               weights("--aspect_buckets 2:1,1:2", "--rotary_emb --image_text_folder {in}/oblong"),
               weights("--text_encoder {data}/encoders/t5"),
               files("--lora_rank 2", tuned),
               weights("--lora_alpha 9", tuned + " --lora_rank 2"),
               weights("--lora_targets all", tuned + " --lora_rank 2"),
               weights("--caption_templates x{}"),
               files("--class_prompt red", tuned),
               files("--num_class_images 4", tuned + " --class_prompt red"),
               pictures("--preview_prompts red", "--eval_every 2"),
               pictures("--sampling_defaults temperature=0", "--eval_every 2"),
               weights("--dim 9"),
               weights("--hidden_dim 9"),
               weights("--depth 1"),
               weights("--heads 1"),
               weights("--dim_head 7"),
               weights("--conv_kernel_size 2", "--attn_types conv_like"),
               weights("--ff_dim 3"),
               weights("--qk_norm"),
               weights("--zero_init"),
               weights("--skip_padding"),
               says("--vae_precision bf16", "% of the tokens of"),
               weights("--bpe_dropout 0.5", "--text_seq_len 40"),
               weights("--attn_types axial_col"),
               weights("--conv_window centred", "--attn_types conv_like"),
               weights("--reversible"),
               weights("--shift_tokens"),
               weights("--rotary_emb"),
               weights("--stable_softmax"),
               weights("--sandwich_norm"),
               weights("--shared_attn_ids a"),
               weights("--shared_ff_ids a"),
               weights("--share_input_output_emb"),
               weights("--loss_img_weight 1"),
               weights("--attn_dropout 0.5"),
               weights("--ff_dropout 0.5"),
               files("--dalle_output_file_name other"),
               says("--flops_profiler", "GFLOP/s"),
               says("--attention libtorch", "Attention: LibTorch's")}});
  for (FlagCase& flag : own_vae) {
    flag.context = vae + flag.context;
  }
  // Without a path, the test's server gives the pretrained tokenizers.
  return joined({own_vae,
                 {weights(vae, "--image_size 16"), weights("--taming", "--image_size 16"),
                  weights("--vqgan_model_path " + gumbel + ".ckpt", "--image_size 16"),
                  weights("--vqgan_config_path {in}/vqgan.yaml",
                          "--taming --vqgan_config_path " + gumbel + ".yaml")}});
}

}  // namespace dalle
