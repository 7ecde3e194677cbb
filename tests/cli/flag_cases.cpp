#include "cli/flag_cases.h"

#include "cli/flag_case_parts.h"

namespace dalle {
namespace {

// `foreign` names a transformer that lacks its tokenizer.
Cases text_tokenizer_cases(const std::string& foreign) {
  const std::string file = "{data}/reference/tokenizer.json";
  return {says("--tokenizer clip", "this tokenizer 49408", foreign),
          says("--chinese", "this tokenizer 6", foreign),
          says("--bpe_path " + file, "Add --hug", foreign),
          says("--hug", "needs --bpe_path", foreign)};
}

Cases generate_cases() {
  const std::string janus = "--dalle_path {data}/janus/transformers";
  const std::string lora = "--lora {data}/janus/peft";
  return joined({runtime_cases(),
                 text_tokenizer_cases("--dalle_path {data}/reference/v1_shift_rotary.pt"),
                 {pictures("--config {in}/config.yaml"),
                  pictures("--dalle_path {data}/format_1/dalle.pt"),
                  pictures("--ckpt_path {data}/format_1/dalle.pt"),
                  pictures("--text blue", "--cond_scale 100 --num_images 20"),
                  files("--prompt blue"),
                  files("--output_dir elsewhere"),
                  pictures("--seed 1"),
                  files("--num_images 3"),
                  says("--batch_size 1", "image 1/2"),
                  files("--outputs_dir elsewhere"),
                  pictures("--temperature 0"),
                  pictures("--top_k 2"),
                  pictures("--top_p 0.1"),
                  pictures("--cond_scale 50"),
                  pictures("--cond_ramp 1", "--cond_scale 100 --num_images 20"),
                  says("--weights int8", "weights in int8"),
                  says("--fp16", "Precision: fp16"),
                  files("--clip {data}/judges/clip"),
                  files("--keep 1", "--clip {data}/judges/clip"),
                  files("--gentxt"),
                  files("--prompts {in}/prompts.txt"),
                  says("--json", R"("prompt":"red")"),
                  pictures("--negative_text blue", "--cond_scale 100 --num_images 20"),
                  pictures(lora, janus),
                  pictures("--lora_strength 0.1", janus + " " + lora),
                  pictures("--width 40"),
                  pictures("--height 40"),
                  pictures("--init_image {in}/data/0.png", "--width 40 --height 32"),
                  pictures("--mask {in}/white.png", "--init_image {in}/data/0.png --width 40"),
                  pictures("--prime_image {in}/data/0.png"),
                  pictures("--num_init_img_tokens 1", "--prime_image {in}/data/0.png"),
                  says("--attention libtorch", "Attention: LibTorch's"),
                  says("--vae_path x", "swaps in a tuned decoder"),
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
        says("--threads 3", "with 3 workers"), says("--text_seq_len 2", "--text_seq_len 2: 10"),
        says("--truncate_captions=false", "Longer than", "--truncate_captions"),
        says("--tokenizer clip", "of 7 to 7 tokens"), says("--chinese", "of 7 to 7 tokens"),
        says("--bpe_path {in}/missing", "missing"), says("--hug", "needs --bpe_path"),
        files("--output_dir elsewhere"), files("--dump dumped")}});
}

Cases encode_cases() {
  return joined(
      {source_cases("--image_text_folder", Effect::kWeights),
       {weights("--config {in}/config.yaml", "--crops 3"),
        weights("--image_text_folder {in}/other"), weights("--crops 2"),
        weights("--random_resize_crop_lower_ratio 0.2", "--crops 3"),
        weights("--seed 1", "--crops 3"), says("--num_workers 1", "with 1 worker"),
        says("--batch_size 5", "5 at a time"), weights("--vae_path {in}/run/dalle.pt"),
        weights("--image_size 8"), weights("--random_flip"),
        weights("--aspect_buckets 2:1,1:2", "--image_text_folder {in}/oblong"),
        weights("--vqgan_config_path {in}/vqgan.yaml",
                "--vae_path {data}/reference/taming_gumbel.ckpt --vqgan_config_path "
                "{data}/reference/taming_gumbel.yaml"),
        files("--output elsewhere"), says("--device cuda:99", "cuda:99"),
        says("--threads 3", "3 threads"), says("--kernels plain", "Fused kernels: none")}});
}

Cases evaluate_cases() {
  const std::string vit = "--feature_model {data}/encoders/vit";
  const std::string clip = "--clip {data}/judges/clip";
  return joined({runtime_cases(),
                 source_cases("--image_text_folder", Effect::kFigures),
                 text_tokenizer_cases("--input {data}/reference/v1_shift_rotary.pt"),
                 {figures("--input {in}/run/vae.pt"),
                  figures("--vae_path {in}/run/vae.pt"),
                  figures("--dalle_path {data}/format_1/dalle.pt"),
                  figures("--image_text_folder {in}/other"),
                  figures("--image_folder {in}/other"),
                  says("--held_out", "without --val_fraction"),
                  figures("--batch_size 3", "--num_images 2"),
                  says("--num_workers 1", "with 1 worker"),
                  says("--lpips", "cannot load LPIPS"),
                  figures("--lpips_path {data}/judges/lpips"),
                  figures(clip),
                  figures(vit),
                  figures("--feature_size 8", vit),
                  figures("--num_images 2", "--batch_size 2"),
                  figures("--seed 1", clip),
                  figures("--temperature 0", clip),
                  figures("--top_k 2", clip),
                  figures("--top_p 0.1", clip),
                  figures("--cond_scale 50", clip),
                  figures("--cond_ramp 1", clip + " --cond_scale 50"),
                  figures("--weights int8"),
                  figures("--copy_samples 0"),
                  says("--train_folder {in}/other", "of the training data")}});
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
  const std::string janus = "--input {data}/janus/transformers";
  const std::string lora = "--lora {data}/janus/peft";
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
       .cases = joined({evaluate_cases(), {figures(lora, janus)}})},
      {.command = "dalle doctor"},
      {.command = "dalle bench",
       .base = "--small",
       .cases = joined({runtime_cases(), {says("--json", "\"checks\": [")}})},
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
                        {files("--output b"), files("--to dalle-pytorch"), weights("--dtype fp16"),
                         says("--vae_path {data}/format_1/vae.pt", "gives other tokens"),
                         weights(lora, janus), weights("--lora_strength 2", janus + " " + lora),
                         says("--conv_window centred", "centred window", exported),
                         weights("--stable_softmax=false", exported),
                         weights("--axial_positional_embedding 0.2", exported)}})},
      {.command = "dalle tokenize",
       .cases = joined({text_tokenizer_cases("--dalle_path {data}/reference/v1_shift_rotary.pt"),
                        {says("--dalle_path {in}/run/vae.pt", "written by train_vae")}})},
      {.command = "dalle report",
       .base = "{in}/run",
       .cases = {says("--run {in}/missing", "cannot open the run"), files("--output other.html")}},
      {.command = "dalle grid",
       .base = "--outputs_dir {in}/outputs",
       .cases = {says("--outputs_dir {in}/data", "found no pictures"),
                 says("--output_dir {in}/data", "found no pictures"), files("--output other.png"),
                 pictures("--num_images 1"), pictures("--columns 1")}},
      {.command = "dalle draw_shapes",
       .base = "--count 5",
       .cases = {files("--output_dir other"), files("--count 6"), pictures("--seed 1"),
                 files("--hold_out unseen.txt")}},
      {.command = "dalle check_shapes",
       .base = "--outputs_dir {in}/outputs",
       .cases = {says("--outputs_dir {in}/data", "found no pictures"),
                 says("--output_dir {in}/data", "found no pictures"),
                 says("--min_correct 0", "exit status 0")}},
  };
}

}  // namespace dalle
