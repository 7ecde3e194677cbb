#pragma once

#include "sample/canvas.h"
#include "sample/picture_options.h"
#include "serve/http.h"

namespace dalle {

// What requests may know of the model.
struct ServedModel {
  std::string id;
  int64_t created = 0;  // in Unix time
  ImageGeometry geometry;
  int64_t text_length = 0;
  SamplingOptions defaults;
  int64_t max_size = 0;            // the longest side that the model is asked for
  std::vector<std::string> loras;  // the names of its adapters
  std::vector<Grid> grids;         // by aspect bucket
};

// A request of OpenAI's images API.
struct ImageRequest {
  static constexpr int64_t kMaxPromptBytes = 32000;

  std::string prompt;
  int64_t count = 1;
  int64_t seed = 0;
  SamplingOptions sampling;
  PictureOptions picture;
  std::vector<double> lora_strengths;  // for each of the model's adapters
  bool as_url = false;
  bool streams = false;
  int64_t partial_images = 0;
  std::optional<Canvas> canvas;  // unless the picture is all new and of the trained size
  // The positions of the prompt, and of one picture.
  int64_t text_tokens = 0;
  int64_t image_tokens = 0;
  bool needs_windows = false;
};

// From JSON or a form. Whatever is wrong is an HttpError of 400.
ImageRequest parse_image_request(const HttpRequest& request, bool is_edit,
                                 const ServedModel& model);

}  // namespace dalle
