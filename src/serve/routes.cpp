#include "serve/routes.h"

#include <nlohmann/json.hpp>

#include "core/base64.h"
#include "core/progress.h"

namespace dalle {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kGenerations = "/v1/images/generations";
constexpr std::string_view kEdits = "/v1/images/edits";
constexpr std::string_view kModels = "/v1/models";
constexpr size_t kMaxBodyBytes = 1 << 20;
constexpr size_t kMaxEditBytes = 32 << 20;

constexpr auto kPageFiles = std::to_array<std::pair<std::string_view, std::string_view>>({
#include "page_files.h"
});

std::optional<HttpResponse> page_file(const std::string& path) {
  const std::map<std::string, std::string> types{
      {".html", "text/html"}, {".css", "text/css"}, {".js", "text/javascript"}};
  for (const auto& [name, content] : kPageFiles) {
    if (concat("/", name) == (path == "/" ? "/index.html" : path)) {
      return HttpResponse{.type = types.at(fs::path(name).extension()) + "; charset=utf-8",
                          .body = std::string(content)};
    }
  }
  return std::nullopt;
}

HttpResponse with_usual_headers(HttpResponse response) {
  response.headers.insert(
      {{"Cache-Control", "no-store"},
       {"X-Content-Type-Options", "nosniff"},
       {"Content-Security-Policy",
        "default-src 'self'; img-src data: blob:; frame-ancestors 'none'; form-action 'none'"}});
  return response;
}

std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json error_json(const HttpError& error) {
  const std::map<int, std::string> codes{
      {401, "invalid_api_key"}, {413, "request_too_large"}, {429, "rate_limit_exceeded"}};
  return {{"error",
           {{"message", error.what()},
            {"type", error.status >= 500 ? "server_error" : "invalid_request_error"},
            {"param", error.field.empty() ? Json() : Json(error.field)},
            {"code", codes.contains(error.status) ? Json(codes.at(error.status)) : Json()}}}};
}

Json model_json(const ServedModel& model) {
  Json defaults;
  for (const auto& [name, text] : model.defaults.values()) {
    defaults[name] = Json::parse(text);
  }
  Json sizes;
  for (const ImageSize size : bucket_sizes(model.geometry, model.grids)) {
    sizes.push_back(concat(size.width, "x", size.height));
  }
  return {{"id", model.id},
          {"object", "model"},
          {"created", model.created},
          {"owned_by", "dalle-cpp"},
          {"image_size", model.geometry.image_size},
          {"sizes", sizes},
          {"max_size", model.max_size},
          {"loras", model.loras},
          {"defaults", defaults}};
}

Json picture_json(const ImageRequest& request, const PictureEvent& event) {
  const Image image = request.canvas ? request.canvas->finish(event.decoded) : event.decoded;
  PngText text = png_text_of(request.prompt, request.seed, request.sampling, request.picture);
  text["index"] = std::to_string(event.index);
  const std::string png = to_base64(encode_png(image, text));
  Json picture{{"seed", request.seed},
               {"index", event.index},
               {"size", concat(image.width, "x", image.height)}};
  if (request.as_url && !request.streams) {
    picture["url"] = "data:image/png;base64," + png;
  } else {
    picture["b64_json"] = png;
  }
  return picture;
}

Json usage_json(const ImageRequest& request, int64_t pictures) {
  const int64_t output = pictures * request.image_tokens;
  return {{"input_tokens", request.text_tokens},
          {"input_tokens_details", {{"text_tokens", request.text_tokens}, {"image_tokens", 0}}},
          {"output_tokens", output},
          {"total_tokens", request.text_tokens + output}};
}

// Server-sent events, which end after the last whole picture or an error.
class EventStream {
 public:
  EventStream(std::shared_ptr<Scheduler::Ticket> ticket, std::function<bool()> is_gone,
              bool is_edit)
      : ticket_(std::move(ticket)),
        is_gone_(std::move(is_gone)),
        kind_(is_edit ? "image_edit." : "image_generation."),
        left_(ticket_->request().count) {}

  std::optional<std::string> operator()() try {
    constexpr double kSilentSeconds = 10;  // after which a comment keeps the connection alive
    for (const Stopwatch silence; left_ > 0 && !is_gone_();) {
      if (const std::optional<PictureEvent> event = ticket_->next_event()) {
        return text_for(*event);
      }
      if (silence.seconds() > kSilentSeconds) {
        return ": drawing\n\n";
      }
    }
    ticket_.reset();
    return std::nullopt;
  } catch (const HttpError& error) {
    left_ = 0;
    return concat("event: error\ndata: ", text_of(error_json(error)), "\n\n");
  }

 private:
  std::string text_for(const PictureEvent& event) {
    const std::string type = kind_ + (event.partial ? "partial_image" : "completed");
    Json data{{"type", type},
              {"created_at", std::time(nullptr)},
              {"output_format", "png"},
              {"quality", "auto"},
              {"background", "auto"}};
    data.update(picture_json(ticket_->request(), event));
    if (event.partial) {
      data["partial_image_index"] = *event.partial;
    } else {
      data["usage"] = usage_json(ticket_->request(), 1);
      --left_;
    }
    if (left_ == 0) {
      ticket_.reset();  // so that a client which has all its pictures finds its place free
    }
    return concat("event: ", type, "\ndata: ", text_of(data), "\n\n");
  }

  std::shared_ptr<Scheduler::Ticket> ticket_;
  std::function<bool()> is_gone_;
  std::string kind_;
  int64_t left_;
};

}  // namespace

void Routes::set_model(ServedModel model) {
  const std::scoped_lock lock(mutex_);
  model_ = std::move(model);
}

ServedModel Routes::model() const {
  const std::scoped_lock lock(mutex_);
  return model_;
}

size_t Routes::admit(const HttpRequest& request) {
  access_.check_site(request);
  if (request.path == "/health" || page_file(request.path)) {
    return 0;
  }
  access_.check_key(request);
  return request.path == kEdits ? kMaxEditBytes : kMaxBodyBytes;
}

HttpResponse Routes::answer(const HttpRequest& request) {
  return with_usual_headers(route(request));
}

HttpResponse Routes::refuse(const HttpError& error) {
  HttpResponse response{.status = error.status, .body = text_of(error_json(error))};
  if (error.status == 429) {
    response.headers["Retry-After"] = "1";
  } else if (error.status == 401) {
    response.headers["WWW-Authenticate"] = "Bearer";
  }
  return with_usual_headers(std::move(response));
}

HttpResponse Routes::route(const HttpRequest& request) {
  const std::string& path = request.path;
  const bool draws = path == kGenerations || path == kEdits;
  if (draws && request.method == "POST") {
    return draw(request, path == kEdits);
  }
  const ServedModel served = model();
  std::optional<HttpResponse> response = page_file(path);
  if (path == "/health") {
    response = {.body = text_of({{"status", "ok"}, {"requests", scheduler_.requests()}})};
  } else if (path == kModels) {
    response = {.body = text_of({{"object", "list"}, {"data", Json::array({model_json(served)})}})};
  } else if (path == concat(kModels, "/", served.id)) {
    response = {.body = text_of(model_json(served))};
  }
  if (!response && !draws) {
    throw HttpError(404, concat("there is no such route. The API has ", kGenerations, ", ", kEdits,
                                " and ", kModels, "."));
  }
  if (!response || (request.method != "GET" && request.method != "HEAD")) {
    const std::string allowed = draws ? "POST" : "GET";
    response = refuse({405, concat(path, " takes ", allowed)});
    response->headers["Allow"] = allowed;
  }
  return *std::move(response);
}

HttpResponse Routes::draw(const HttpRequest& request, bool is_edit) {
  // The place comes first, so that only so many requests decode their pictures at once.
  const auto ticket = std::make_shared<Scheduler::Ticket>(scheduler_);
  ticket->submit(parse_image_request(request, is_edit, model()));
  const ImageRequest& wanted = ticket->request();
  if (wanted.streams) {
    return {.type = "text/event-stream", .stream = EventStream(ticket, request.is_gone, is_edit)};
  }
  Json pictures = Json::array();
  for (int64_t left = wanted.count; left > 0;) {
    if (request.is_gone()) {
      throw HttpError(400, "the client closed its side of the connection, which cancels a request");
    }
    if (const std::optional<PictureEvent> event = ticket->next_event()) {
      pictures[event->index] = picture_json(wanted, *event);
      --left;
    }
  }
  return {.body = text_of({{"created", std::time(nullptr)},
                           {"output_format", "png"},
                           {"usage", usage_json(wanted, wanted.count)},
                           {"data", std::move(pictures)}})};
}

}  // namespace dalle
