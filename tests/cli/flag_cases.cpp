#include "cli/flag_cases.h"

#include <algorithm>
#include <iterator>

namespace dalle {
namespace {

using Cases = std::vector<FlagCase>;

FlagCase weights(std::string flags, std::string context = "") {
  return {.flags = std::move(flags), .effect = Effect::kWeights, .context = std::move(context)};
}
FlagCase pictures(std::string flags, std::string context = "") {
  return {.flags = std::move(flags), .effect = Effect::kPictures, .context = std::move(context)};
}
FlagCase files(std::string flags, std::string context = "") {
  return {.flags = std::move(flags), .effect = Effect::kFiles, .context = std::move(context)};
}
FlagCase metrics(std::string flags, std::string context = "") {
  return {.flags = std::move(flags), .effect = Effect::kMetrics, .context = std::move(context)};
}
FlagCase figures(std::string flags, std::string context = "") {
  return {.flags = std::move(flags), .effect = Effect::kFigures, .context = std::move(context)};
}
FlagCase says(std::string flags, std::string message, std::string context = "") {
  return {.flags = std::move(flags),
          .effect = Effect::kMessage,
          .context = std::move(context),
          .message = std::move(message)};
}

Cases joined(std::initializer_list<Cases> lists) {
  Cases all;
  for (const Cases& list : lists) {
    std::ranges::copy(list, std::back_inserter(all));
  }
  return all;
}

Cases runtime_cases() {
  return {says("--device cuda:99", "cuda:99"), says("--threads 3", "3 threads"),
          says("--precision fp16", "Precision: fp16")};
}

// `path_flag` names the source. `effect` is one that other samples have.
Cases source_cases(const std::string& path_flag, Effect effect,
                   const std::string& whole_pass = "") {
  const std::string table = "--captions {in}/table.csv";
  const std::string stalled =
      path_flag + " {server}/stalled --wds jpg,txt --http_timeout 0.01 --http_retries 0";
  return {{.flags = "--wds jpg,txt", .effect = effect, .context = path_flag + " {in}/shards"},
          {.flags = table, .effect = effect},
          {.flags = "--image_column b", .effect = effect, .context = table},
          says("--caption_column absent", "no caption column", table),
          says("--max_skipped 0", "--max_skipped",
               path_flag + " {in}/broken --num_workers 9" + whole_pass),
          says("--http_timeout 0.02", "silent for 0.02 s", stalled),
          says("--http_retries 1", "Trying again", stalled)};
}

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
        weights("--init_from " + checkpoint),
        weights(prior),
        weights("--prior_weight 9", prior),
        weights("--val_fraction 0.5"),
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
                  says("--deepspeed", "one process"),
                  says("--distributed_backend horovod", "one process"),
                  says("--distr_backend horovod", "one process"),
                  says("--local_rank 0", "one process"),
                  says("--gpus 1", "one process"),
                  says("--wandb", "Weights & Biases"),
                  says("--wandb_name a", "Weights & Biases"),
                  says("--wandb_entity a", "Weights & Biases"),
                  says("--log_images", "always written"),
                  says("--backup", "--keep_n_checkpoints"),
                  says("--backup_dir a", "--keep_n_checkpoints"),
                  weights("--wds_keys jpg,txt", shards),
                  weights("--web_dataset", shards),
                  weights("--resize_ratio 0.2"),
                  says("--use_tpus", "no TPU back end")}});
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
          weights("--logit_laplace", light),
          weights("--network light", taming),
          weights("--ch_mult 1 2", light),
          weights("--num_res_blocks 1", light),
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
          weights("--hug", "--bpe_path {data}/reference/tokenizer.json"),
          weights("--chinese"),
          weights("--text_seq_len 3"),
          says("--truncate_captions=false", "will be cut", "--truncate_captions --text_seq_len 2")};
}

Cases clip_cases() {
  Cases cases =
      joined({runtime_cases(),
              training_cases("--image_text_folder", "{in}/run/clip.pt"),
              caption_cases(),
              {weights("--clip_path {in}/run/clip.pt", "--max_steps 4 --learning_rate 0"),
               weights("--image_size 4"), weights("--patch_size 2"), weights("--dim_latent 5")}});
  for (const char* side : {"--text_", "--visual_"}) {
    for (const char* flag : {"dim 8", "depth 2", "heads 1", "ff_dim 3", "exact_gelu"}) {
      cases.push_back(weights(std::string(side) + flag));
    }
  }
  return cases;
}

Cases vae_cases() {
  return joined({trainer_cases("{in}/run/vae.pt"),
                 vqgan_cases(),
                 {weights("--image_folder {in}/other"),
                  weights("--vae_path {in}/run/vae.pt", "--max_steps 4 --learning_rate 0"),
                  weights("--ckpt_path {in}/run/vae.pt", "--max_steps 4 --learning_rate 0"),
                  weights("--image_size 8"),
                  weights("--img_size 8"),
                  weights("--transparent"),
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
  Cases own_vae =
      joined({trainer_cases("{in}/run/dalle.pt"),
              caption_cases(),
              {weights("--image_size 8"),
               weights("--img_size 8"),
               weights("--dalle_path {in}/run/dalle.pt", "--max_steps 4 --learning_rate 0"),
               weights("--ckpt_path {in}/run/dalle.pt", "--max_steps 4 --learning_rate 0"),
               files("--no_token_cache", "--resize_ratio 1"),
               weights("--null_cond_prob 1"),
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

// `foreign` names a transformer that lacks its tokenizer.
Cases text_tokenizer_cases(const std::string& foreign) {
  const std::string file = "{data}/reference/tokenizer.json";
  return {says("--tokenizer clip", "this tokenizer 49408", foreign),
          says("--chinese", "this tokenizer 6", foreign),
          says("--bpe_path " + file, "Add --hug", foreign),
          says("--hug", "needs --bpe_path", foreign)};
}

Cases generate_cases() {
  return joined({runtime_cases(),
                 text_tokenizer_cases("--dalle_path {data}/reference/v1_shift_rotary.pt"),
                 {pictures("--config {in}/config.yaml"),
                  pictures("--dalle_path {data}/format_1/dalle.pt"),
                  pictures("--ckpt_path {data}/format_1/dalle.pt"),
                  pictures("--text blue", "--cond_scale 100 --num_images 20"),
                  pictures("--seed 1"),
                  files("--num_images 3"),
                  says("--batch_size 1", "image 1/2"),
                  files("--outputs_dir elsewhere"),
                  pictures("--temperature 0"),
                  pictures("--top_k 2"),
                  pictures("--top_p 0.1"),
                  pictures("--cond_scale 50"),
                  says("--weights int8", "weights in int8"),
                  says("--fp16", "Precision: fp16"),
                  files("--clip {data}/judges/clip"),
                  files("--keep 1", "--clip {data}/judges/clip"),
                  files("--gentxt"),
                  pictures("--prime_image {in}/data/0.png"),
                  pictures("--num_init_img_tokens 1", "--prime_image {in}/data/0.png"),
                  says("--attention libtorch", "Attention: LibTorch's"),
                  says("--taming", "holds its image tokenizer"),
                  says("--vqgan_model_path a", "holds its image tokenizer"),
                  says("--vqgan_config_path a", "holds its image tokenizer")}});
}

Cases check_data_cases() {
  return joined(
      {source_cases("--image_text_folder", Effect::kPictures),
       {says("--config {in}/config.yaml", "--text_seq_len 2:"),
        pictures("--image_text_folder {in}/other"), pictures("--image_folder {in}/other"),
        pictures("--random_resize_crop_lower_ratio 0.2"), says("--num_workers 1", "with 1 worker"),
        says("--text_seq_len 2", "--text_seq_len 2: 10"),
        says("--truncate_captions=false", "Longer than", "--truncate_captions"),
        says("--tokenizer clip", "of 7 to 7 tokens"), says("--chinese", "of 7 to 7 tokens"),
        says("--bpe_path {in}/missing", "missing"), says("--hug", "needs --bpe_path"),
        files("--output_dir elsewhere"), files("--dump dumped")}});
}

Cases encode_cases() {
  return joined({source_cases("--image_text_folder", Effect::kWeights),
                 {weights("--config {in}/config.yaml", "--crops 3"),
                  weights("--image_text_folder {in}/other"), weights("--crops 2"),
                  weights("--random_resize_crop_lower_ratio 0.2", "--crops 3"),
                  weights("--seed 1", "--crops 3"), says("--num_workers 1", "with 1 worker"),
                  says("--batch_size 5", "5 at a time"), weights("--vae_path {in}/run/dalle.pt"),
                  weights("--image_size 8"),
                  weights("--vqgan_config_path {in}/vqgan.yaml",
                          "--vae_path {data}/reference/taming_gumbel.ckpt --vqgan_config_path "
                          "{data}/reference/taming_gumbel.yaml"),
                  files("--output elsewhere"), says("--device cuda:99", "cuda:99"),
                  says("--threads 3", "3 threads")}});
}

Cases evaluate_cases() {
  const std::string clip = "--clip {data}/judges/clip";
  return joined(
      {runtime_cases(),
       source_cases("--image_text_folder", Effect::kFigures),
       text_tokenizer_cases("--input {data}/reference/v1_shift_rotary.pt"),
       {figures("--input {in}/run/vae.pt"), figures("--vae_path {in}/run/vae.pt"),
        figures("--dalle_path {data}/format_1/dalle.pt"), figures("--image_text_folder {in}/other"),
        figures("--image_folder {in}/other"), says("--held_out", "without --val_fraction"),
        figures("--batch_size 3", "--num_images 2"), says("--num_workers 1", "with 1 worker"),
        says("--lpips", "cannot load LPIPS"), figures("--lpips_path {data}/judges/lpips"),
        figures(clip), figures("--num_images 2", "--batch_size 2"), figures("--seed 1", clip),
        figures("--temperature 0", clip), figures("--top_k 2", clip), figures("--top_p 0.1", clip),
        figures("--cond_scale 50", clip), figures("--weights int8")}});
}

Cases import_cases() {
  const std::string foreign = "--input {data}/reference/v1_reversible_stable.pt";
  return {says("--input {in}/missing", "missing"),
          says("--image_size 17", "--image_size 17", "--input {data}/reference/discrete_vae.pt"),
          says("--vqgan_config_path {in}/config.yaml", "not a VQGAN's YAML",
               "--input {data}/reference/taming_gumbel.ckpt"),
          says("--heads 5", "not 5 heads", foreign),
          says("--attn_types sparse", "has no layout", foreign),
          says("--text_seq_len 5", "does not fit --text_seq_len",
               "--input {data}/reference/v1_shift_rotary.pt")};
}

}  // namespace

std::vector<CommandCases> flag_cases() {
  const std::string trainer = " --max_steps 2 --batch_size 3 --eval_every 0";
  const std::string foreign = "--input {data}/reference/v1_reversible_stable.pt";
  const std::string exported =
      foreign + " --hug --bpe_path {data}/reference/tokenizer.json --to dalle-pytorch";
  return {
      {.command = "train_vae",
       .base = "--image_folder {in}/data --image_size 16 --num_layers 2 --num_resnet_blocks 0 "
               "--num_tokens 16 --emb_dim 8 --hidden_dim 16" +
               trainer,
       .cases = vae_cases()},
      {.command = "train_dalle",
       .base = "--image_text_folder {in}/data --dim 16 --heads 2 --dim_head 6 --text_seq_len 8" +
               trainer,
       .cases = dalle_cases()},
      {.command = "generate",
       .base = "--dalle_path {in}/run/dalle.pt --text red --num_images 2",
       .cases = generate_cases()},
      {.command = "dalle train_clip",
       .base = "--image_text_folder {in}/data --image_size 8 --patch_size 4 --dim_latent 4 "
               "--text_dim 16 --text_depth 1 --visual_dim 16 --visual_depth 1 --warmup_steps 0" +
               trainer,
       .cases = clip_cases()},
      {.command = "dalle evaluate",
       .base = "--input {in}/run/dalle.pt --image_text_folder {in}/data",
       .cases = evaluate_cases()},
      {.command = "dalle doctor"},
      {.command = "dalle check_data",
       .base = "--image_text_folder {in}/data",
       .cases = check_data_cases()},
      {.command = "dalle encode",
       .base = "--image_text_folder {in}/data --vae_path {data}/format_1/vae.pt",
       .cases = encode_cases()},
      {.command = "dalle inspect",
       .base = "--input {in}/run/dalle.pt",
       .cases = joined(
           {import_cases(),
            {says("--conv_window centred", "centred", foreign),
             says("--stable_softmax=false", "stable_softmax                  false", foreign)}})},
      {.command = "dalle convert",
       .base = "--input {in}/run/dalle.pt --output a",
       .cases = joined({import_cases(),
                        text_tokenizer_cases(foreign),
                        {files("--output b"), files("--to dalle-pytorch"),
                         says("--conv_window centred", "centred window", exported),
                         weights("--stable_softmax=false", exported),
                         weights("--axial_positional_embedding 0.2", exported)}})},
      {.command = "dalle tokenize",
       .cases = joined({text_tokenizer_cases("--dalle_path {data}/reference/v1_shift_rotary.pt"),
                        {says("--dalle_path {in}/run/vae.pt", "written by train_vae")}})},
      {.command = "dalle grid",
       .base = "--outputs_dir {in}/outputs",
       .cases = {says("--outputs_dir {in}/data", "found no pictures"), files("--output other.png"),
                 pictures("--num_images 1"), pictures("--columns 1")}},
      {.command = "dalle draw_shapes",
       .base = "--count 5",
       .cases = {files("--output_dir other"), files("--count 6"), pictures("--seed 1"),
                 files("--hold_out unseen.txt")}},
      {.command = "dalle check_shapes",
       .base = "--outputs_dir {in}/outputs",
       .cases = {says("--outputs_dir {in}/data", "found no pictures"),
                 says("--min_correct 0", "exit status 0")}},
  };
}

}  // namespace dalle
