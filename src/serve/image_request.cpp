#include "serve/image_request.h"

#include <nlohmann/json.hpp>

#include <random>

#include "core/json_depth.h"
#include "text/unicode.h"

namespace dalle {
namespace {

constexpr int kBadRequest = 400;
constexpr int64_t kMaxResultPixels = 1 << 26;  // of all a request's pictures

// The fields that mean nothing to this model, and which clients send anyway.
constexpr std::array kIgnoredFields{
    "model",         "user", "quality", "style", "background", "moderation", "output_compression",
    "input_fidelity"};

// Runs `work`, and blames its InputError on a field.
template <class Work>
auto about(const std::string& field, const Work& work) {
  try {
    return work();
  } catch (const InputError& error) {
    std::string message = error.what();
    for (size_t dashes = 0; (dashes = message.find("--", dashes)) != std::string::npos;) {
      message.erase(dashes, 2);  // a field is a flag without them
    }
    throw HttpError(kBadRequest,
                    message.starts_with(field) ? message : concat(field, ": ", message), field);
  }
}

// Values as they would be typed after flags. A null is left out.
OptionValues fields_of_json(std::string_view body) {
  const auto object =
      is_shallow_json(body) ? nlohmann::json::parse(body, nullptr, false) : nlohmann::json();
  if (!object.is_object()) {
    throw HttpError(kBadRequest,
                    R"(the body must be a JSON object, such as {"prompt": "a red barn"})");
  }
  OptionValues fields;
  for (const auto& [name, value] : object.items()) {
    const bool is_text = name == "prompt" || name == "text" || name == "negative_text";
    if (value.is_structured() || (is_text && !value.is_string() && !value.is_null())) {
      throw HttpError(kBadRequest,
                      concat(name, ": expected ", is_text ? "a string" : "a single value", ", got ",
                             value.type_name()),
                      name);
    }
    if (!value.is_null()) {
      fields[name] = value.is_string() ? value.get<std::string>() : value.dump();
    }
  }
  return fields;
}

OptionValues fields_of(const HttpRequest& request, bool is_edit) {
  if (request.parts.empty() && is_edit) {
    throw HttpError(kBadRequest,
                    "an edit is multipart/form-data, with the picture's bytes in 'image'", "image");
  }
  if (request.parts.empty()) {
    return fields_of_json(request.body);
  }
  OptionValues fields;
  for (const auto& [name, value] : request.parts) {
    const std::string field = name == "image[]" ? "image" : name;
    if (!fields.try_emplace(field, value).second) {
      throw HttpError(kBadRequest, field + ": expected one, got several", field);
    }
  }
  return fields;
}

void parse_size(const std::string& text, PictureOptions& picture) {
  const std::vector<std::string> sides = split(text, "x");
  if (sides.size() == 2) {
    picture.width = parse_whole_number(sides[0], {1, kMaxCanvasSide});
    picture.height = parse_whole_number(sides[1], {1, kMaxCanvasSide});
  } else if (text != "auto") {
    throw InputError("expected auto or WIDTHxHEIGHT, got '", text, "'");
  }
}

void assign_fields(ImageRequest& request, const OptionValues& fields) {
  OptionSet options = declared(request.sampling);
  request.picture.declare(options);
  options.add("prompt", request.prompt, "");
  options.add_alias("text", "prompt");
  options.add("n", request.count, {1, 64}, "");
  options.add_alias("num_images", "n");
  options.add("seed", request.seed, {0, std::numeric_limits<int64_t>::max()}, "");
  options.add("stream", request.streams, "");
  options.add("partial_images", request.partial_images, {0, 16}, "");
  options.add_choice("response_format", request.as_url, {{"b64_json", false}, {"url", true}}, "");
  bool is_png = true;
  options.add_choice("output_format", is_png, {{"png", true}}, "");
  options.add({.name = "size",
               .parse = [&](const std::string& text) { parse_size(text, request.picture); },
               .text = [] { return ""; }});
  for (const auto& [name, text] : fields) {
    if (name.size() > ImageRequest::kMaxPromptBytes ||
        text.size() > ImageRequest::kMaxPromptBytes) {
      const std::string field = name.substr(0, 100);
      throw HttpError(
          kBadRequest,
          concat(field, ": past the limit of ", ImageRequest::kMaxPromptBytes, " bytes"), field);
    }
    if (std::ranges::count(kIgnoredFields, name) == 0) {
      about(name, [&] { options.assign(name, text); });
    }
  }
}

Image decode_upload(const std::string& bytes) {
  const std::optional<int64_t> pixels = pixels_in_header(bytes);
  if (!pixels) {
    throw InputError("expected the bytes of a PNG, JPEG or WebP file");
  }
  if (*pixels > int64_t{kMaxCanvasSide} * kMaxCanvasSide) {
    throw InputError("the limit is ", kMaxCanvasSide, " pixels a side. Scale it down.");
  }
  return decode_image(bytes);
}

// OpenAI's clients mark what to redraw by transparency, and generate's users by white.
Canvas::Request take_pictures(OptionValues& fields) {
  if (!fields.contains("image")) {
    throw HttpError(kBadRequest, "image: required, as the picture to edit", "image");
  }
  const Image picture =
      about("image", [&] { return decode_upload(fields.extract("image").mapped()); });
  if (!fields.contains("mask")) {
    return {.picture = picture, .mask = Mask::where_transparent(picture)};
  }
  const Image mask = about("mask", [&] { return decode_upload(fields.extract("mask").mapped()); });
  Mask transparent = Mask::where_transparent(mask);
  return {.picture = picture,
          .mask = transparent.any() ? std::move(transparent) : Mask::where_white(mask)};
}

Canvas checked_canvas(Canvas::Request request, int64_t count, const ServedModel& model) {
  const ImageGeometry& geometry = model.geometry;
  Canvas canvas(geometry, model.grids, std::move(request));
  const int cell = geometry.cell_side();
  if (const int side = std::max(canvas.grid().width, canvas.grid().height) * cell;
      side >= model.max_size + cell) {
    throw InputError("the model was trained at ", geometry.size().description(),
                     " pixels, and this server lets it draw up to ", model.max_size,
                     " a side, not ", side,
                     ". Leave out size, or start the server with a larger max_size.");
  }
  if (count * canvas.width() * canvas.height() > kMaxResultPixels) {
    throw InputError("the pictures are past the limit of ", kMaxResultPixels,
                     " pixels in all. Lower n.");
  }
  return canvas;
}

std::vector<double> lora_strengths(const LoraChoice& choice, const ServedModel& model) {
  const std::vector<double> chosen = about("lora_strength", [&] { return choice.strengths(); });
  std::vector<double> all(model.loras.size(), 0);
  for (size_t index = 0; index < chosen.size(); ++index) {
    const auto found = std::ranges::find(model.loras, choice.names[index]);
    if (found == model.loras.end()) {
      throw HttpError(kBadRequest,
                      concat("lora: this server has no '", choice.names[index], "'. It has ",
                             model.loras.empty() ? "none" : join(model.loras, ", "), "."),
                      "lora");
    }
    all[found - model.loras.begin()] += chosen[index];
  }
  return all;
}

}  // namespace

ImageRequest parse_image_request(const HttpRequest& request, bool is_edit,
                                 const ServedModel& model) {
  OptionValues fields = fields_of(request, is_edit);
  Canvas::Request canvas = is_edit ? take_pictures(fields) : Canvas::Request{};
  // Below 2^31, so that any client can send it back.
  ImageRequest parsed{.seed = std::random_device()() / 2, .sampling = model.defaults};
  assign_fields(parsed, fields);
  parsed.prompt = std::string(trim(parsed.prompt));
  about("prompt", [&] {
    check_prompt(parsed.prompt, "prompt");
    if (parsed.prompt.empty()) {
      throw InputError("required, and not empty");
    }
  });
  about("top_k", [&] { parsed.sampling.validate(); });
  about("negative_text", [&] { parsed.picture.validate(parsed.sampling); });
  parsed.lora_strengths = lora_strengths(parsed.picture.lora, model);

  canvas.width = parsed.picture.width;
  canvas.height = parsed.picture.height;
  if (!canvas.is_plain(model.geometry)) {
    const bool blames_size = !is_edit || canvas.width || canvas.height;
    parsed.canvas = about(blames_size ? "size" : "image",
                          [&] { return checked_canvas(std::move(canvas), parsed.count, model); });
  }
  parsed.text_tokens = model.text_length;
  const Grid grid = parsed.canvas ? parsed.canvas->grid() : model.geometry.grid;
  parsed.image_tokens = grid.cells();
  parsed.needs_windows = std::ranges::count(model.grids, grid) == 0;
  return parsed;
}

}  // namespace dalle
