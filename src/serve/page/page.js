// The form and the gallery. Whatever comes from the user or the server is set as text, never as HTML.

import { openEditor } from "./mask_editor.js";

const element = (id) => document.getElementById(id);
const form = element("form");
const running = new Set(); // an AbortController for each picture under way

function say(message, isError = false) {
  element("status").textContent = message;
  element("status").classList.toggle("error", isError);
}

async function call(route, options = {}) {
  const key = element("key").value.trim();
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(`v1/${route}`, { ...options, headers }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server does not answer. Is it still running?");
  });
  element("unlock").hidden = response.status !== 401;
  if (response.status === 401) {
    element("key").focus();
    throw new Error(key ? "That API key is wrong." : "This server needs its API key.");
  }
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece; !(piece = await reader.read()).done; ) {
    const lines = piece.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    for (const line of lines.filter((one) => one.startsWith("data: "))) yield JSON.parse(line.slice(6));
  }
}

// The API's fields, without those that are left empty.
function fieldsOfForm() {
  return Object.fromEntries([...new FormData(form)].filter(([, value]) => value !== ""));
}

const randomSeed = () => Math.floor(Math.random() * 1e6);
const seedOfForm = () => Number(form.elements.seed.value || randomSeed());

function edit(picture, settings) {
  const { width, height, ...rest } = settings; // an edit keeps its picture's size
  return openEditor(picture, settings.prompt ?? "", (prompt, mask) => {
    if (form.elements.seed.reportValidity() && element("count").reportValidity()) {
      draw({ ...rest, prompt, image: picture, mask }, seedOfForm(), element("count").valueAsNumber);
    }
  });
}

function addCard(fields) {
  const card = element("card").content.firstElementChild.cloneNode(true);
  const { image, mask, ...settings } = fields;
  card.ariaBusy = "true";
  card.querySelector(".prompt").textContent = fields.prompt;
  card.querySelector(".seed").textContent = `seed ${fields.seed}${image ? ", edited" : ""}`;
  card.querySelector(".seed").addEventListener("click", () => {
    for (const input of form.querySelectorAll("[name]")) input.value = settings[input.name] ?? "";
    element("prompt").focus();
  });
  card.querySelector(".again").addEventListener("click", () => draw(fields, randomSeed(), 1));
  element("gallery").prepend(card);
  return card;
}

function finishCard(card, fields, base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  const picture = new Blob([bytes], { type: "image/png" });
  const name = fields.prompt.replace(/[^\p{L}\p{N}]+/gu, "_").slice(0, 50);
  Object.assign(card.querySelector(".download"), {
    href: URL.createObjectURL(picture),
    download: `${name}_${fields.seed}.png`,
  });
  card.querySelector(".edit").addEventListener("click", () => {
    const { image, mask, ...settings } = fields;
    edit(picture, settings);
  });
  card.querySelector("img").alt = fields.prompt;
  card.ariaBusy = "false";
}

async function fillCard(card, fields, signal) {
  const body = new FormData();
  const partial_images = fields.image?.size > 1e6 ? 1 : 7; // each is as large as the picture
  for (const [name, value] of Object.entries({ ...fields, stream: true, partial_images })) {
    body.append(name, value);
  }
  const response = await call(fields.image ? "images/edits" : "images/generations", { method: "POST", body, signal });
  for await (const event of eventsOf(response)) {
    if (event.error) throw new Error(event.error.message);
    card.querySelector("img").src = `data:image/png;base64,${event.b64_json}`;
    card.querySelector("img").classList.toggle("small", parseInt(event.size) <= 128);
    if (event.type.endsWith(".completed")) return finishCard(card, fields, event.b64_json);
  }
  throw new Error("The server stopped before the picture was finished.");
}

function showState() {
  if (running.size === 0 && document.activeElement === element("cancel")) element("draw").focus();
  element("cancel").disabled = running.size === 0;
  element("empty").hidden = element("gallery").children.length > 0;
}

// Each picture is a request with a seed of its own, so that the seed alone draws it again.
async function draw(fields, firstSeed, count) {
  const start = performance.now();
  const pictures = Array.from({ length: count }, async (_, index) => {
    const own = { ...fields, seed: firstSeed + count - 1 - index }; // the last one added stands first
    const card = addCard(own);
    const controller = new AbortController();
    running.add(controller);
    try {
      await fillCard(card, own, controller.signal);
    } catch (error) {
      card.remove();
      throw error;
    } finally {
      running.delete(controller);
      showState();
    }
  });
  showState();
  say("Drawing…");
  const error = (await Promise.allSettled(pictures)).find((result) => result.reason)?.reason;
  if (error) {
    say(error.name === "AbortError" ? "Cancelled." : error.message, error.name !== "AbortError");
  } else if (running.size === 0) {
    say(`${count} ${count === 1 ? "picture" : "pictures"} in ${((performance.now() - start) / 1000).toFixed(2)} s`);
  }
}

async function showModel() {
  try {
    const [model] = (await (await call("models")).json()).data;
    element("model").textContent = `${model.id}, trained at ${model.sizes.join(", ").replaceAll("x", " × ")} pixels`;
    const choice = form.elements.lora;
    choice.replaceChildren(choice.options[0], ...model.loras.map((name) => new Option(name, name)));
    element("lora-choice").hidden = element("lora-strength").hidden = model.loras.length === 0;
    for (const [name, value] of Object.entries(model.defaults)) form.elements[name].value ||= value;
    for (const [axis, side] of [form.elements.width, form.elements.height].entries()) {
      const trained = model.sizes.map((size) => Number(size.split("x")[axis]));
      Object.assign(side, { min: Math.min(...trained), max: model.max_size, placeholder: trained[0] });
    }
    say("");
    element("prompt").focus();
  } catch (error) {
    say(error.message, true);
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  draw(fieldsOfForm(), seedOfForm(), element("count").valueAsNumber);
});
// A browser cannot point at a wrong value that is folded away.
element("settings").addEventListener("invalid", () => (element("settings").open = true), true);
element("prompt").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    form.requestSubmit();
  }
});
element("cancel").addEventListener("click", () => running.forEach((controller) => controller.abort()));
element("upload").addEventListener("change", async ({ target }) => {
  await edit(target.files[0], fieldsOfForm()).catch(() => say("That file is not a PNG, JPEG or WebP picture.", true));
  target.value = "";
});
element("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  showModel();
});
element("settings").open = matchMedia("(min-width: 44rem)").matches;
showModel();
