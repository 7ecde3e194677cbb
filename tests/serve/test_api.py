"""The API, through OpenAI's own client where that can send the request."""

import json
import random
import re
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openai
import pytest
from PIL import Image
from server import (
    BIN,
    EDITS,
    GENERATIONS,
    JANUS,
    SIZE,
    SLOW,
    Server,
    form_of,
    gap,
    generated,
    picture_of,
    png_of,
    run,
    train,
    wait_until,
)

NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (24, 40, 3), dtype=np.uint8))
ENDLESS = {"prompt": "a", "n": 64, **SLOW}


def client_of(server, key="unused"):
    direct = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(
        base_url=f"{server.url}/v1", api_key=key, max_retries=0, http_client=direct
    )


def test_pictures_are_those_of_generate_and_carry_their_settings(server, checkpoint, tmp_path):
    extra = {"seed": 7, "temperature": 0.5, "negative_text": "blue"}
    answer = client_of(server).images.generate(
        model="any", prompt="a red | 円", n=6, size="24x16", quality="hd", extra_body=extra
    )
    (tmp_path / "prompts").write_text("a red | 円")
    flags = "--seed 7 --temperature 0.5 --negative_text blue --num_images 6 --width 24"
    expected = generated(checkpoint, tmp_path, "--prompts", tmp_path / "prompts", *flags.split())
    pictures = [picture_of(item.b64_json) for item in answer.data]
    assert [gap(*pair) <= 1 for pair in zip(pictures, expected, strict=True)] == [True] * 6
    assert gap(pictures[0], pictures[1]) > 1
    assert pictures[5].text == Image.open(next(tmp_path.glob("*/5.png"))).text
    assert (
        pictures[5].text.items()
        >= {"prompt": "a red | 円", "seed": "7", "index": "5", "cond_scale": "2"}.items()
    )


def test_without_a_seed_one_is_drawn_and_told(server):
    first, second = (
        client_of(server).images.generate(prompt="a", response_format="url").data[0] for _ in "12"
    )
    assert first.seed != second.seed
    again = server.draw(prompt="a", seed=first.seed)[0]
    assert gap(again, picture_of(first.url.removeprefix("data:image/png;base64,"))) <= 1


def test_models_and_health(server):
    (model,) = client_of(server).models.list()
    assert (model.id, model.image_size, model.defaults["cond_scale"]) == ("dalle", SIZE, 2)
    assert client_of(server).models.retrieve("dalle").id == "dalle"
    assert server.call("/health")[1]["status"] == "ok"


def test_requests_of_several_shapes_get_what_generate_draws(tmp_path):
    checkpoint = train(tmp_path, "--rotary_emb", "--aspect_buckets", "3:2,2:3")
    with Server(checkpoint) as server, ThreadPoolExecutor() as clients:
        (model,) = client_of(server).models.list()
        assert model.sizes == ["16x16", "20x12", "12x20"]
        sizes = [*model.sizes, "30x12"]

        def ask(size):
            return client_of(server).images.generate(
                prompt="red", size=size, extra_body={"seed": 3}
            )

        for size, answer in zip(sizes, clients.map(ask, sizes), strict=True):
            width, height = size.split("x")
            flags = f"--text red --seed 3 --num_images 1 --width {width} --height {height}"
            (expected,) = generated(checkpoint, tmp_path / size, *flags.split())
            assert gap(picture_of(answer.data[0].b64_json), expected) <= 1


def test_a_stream_has_partial_pictures_and_then_the_whole_one(server):
    stream = client_of(server).images.generate(
        prompt="a", stream=True, partial_images=3, extra_body={"seed": 1, "lookahead": 1}
    )
    *partial, whole = events = list(stream)
    assert [event.partial_image_index for event in partial] == [0, 1, 2]
    assert (whole.type, whole.usage.output_tokens) == ("image_generation.completed", 16)
    assert gap(picture_of(whole.b64_json), server.draw(prompt="a", seed=1)[0]) <= 1
    grey_rows = [(np.asarray(picture_of(one.b64_json)) == 204).all((1, 2)).sum() for one in events]
    assert grey_rows == [12, 8, 4, 0]


@pytest.mark.parametrize("marked_by", ["transparent mask", "white mask", "transparent picture"])
def test_an_edit_keeps_every_pixel_outside_the_mask(server, marked_by):
    inside = np.zeros((24, 40), bool)
    inside[5:19, 13:30] = True
    holed = NOISE.copy()
    holed.putalpha(Image.fromarray(~inside).convert("L"))
    files = {
        "transparent mask": {"image": NOISE, "mask": holed},
        "white mask": {"image": NOISE, "mask": Image.fromarray(inside)},
        "transparent picture": {"image": holed},
    }[marked_by]
    files = {name: ("any.png", png_of(picture)) for name, picture in files.items()}
    edit = client_of(server).images.edit
    *_, streamed = edit(prompt="a", stream=True, partial_images=1, extra_body={"seed": 3}, **files)
    result = picture_of(edit(prompt="a", extra_body={"seed": 3}, **files).data[0].b64_json)
    assert streamed.type == "image_edit.completed"
    assert gap(result, picture_of(streamed.b64_json)) <= 1
    assert result.convert("RGBA").getextrema()[3] == (255, 255)
    changed = (np.asarray(result.convert("RGB")) != np.asarray(NOISE)).any(2)
    assert (changed == inside).all()


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *[("prompt", value) for value in (None, " ", 5, ["a"], "a\0", "a" * 32001)],
        *[("n", value) for value in (0, 65, 1.5, "many", True)],
        *[("size", value) for value in ("big", "8x8", "0x16", "16x5000", "16x16x16")],
        *[("seed", -1), ("seed", 2**63), ("top_k", 2.5), ("temperature", "nan"), ("top_p", {})],
        *[("response_format", "xml"), ("output_format", "jpeg"), ("partial_images", 17)],
        *[(name, "a.png") for name in ("init_image", "mask", "image", "dalle_path", "prompts")],
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_bad_field_is_named_in_a_400(server, field, value):
    with pytest.raises(openai.BadRequestError) as refusal:
        client_of(server).images.generate(prompt="a", extra_body={field: value})
    assert (refusal.value.param, refusal.value.type) == (field, "invalid_request_error")
    assert refusal.value.body["message"].startswith(field)


def test_bad_edits_say_what_is_wrong(server):
    picture = png_of(NOISE)
    huge = png_of(Image.new("1", (5000, 5000)))
    for fields, words in [
        ({}, "required"),
        ({"image": "picture.png"}, "PNG, JPEG or WebP"),
        ({"image": picture[:200]}, "damaged"),
        ({"image": huge}, "limit"),
        ({"image": picture}, "nothing to draw"),
        ({"image": picture, "image[]": picture}, "several"),
        ({"image": picture, "mask": png_of(Image.new("L", (9, 9), 255))}, "same size"),
        ({"image": picture, "size": "16x16"}, "that size or more"),
    ]:
        status, answer = server.call(EDITS, *form_of({"prompt": "a", **fields}))
        assert (status, words in answer["error"]["message"]) == (400, True), answer


def test_other_refusals_have_their_status_in_the_same_form(server):
    def chunks():
        yield from [b" " * 100_000] * 20

    for expected, request in [
        (400, [GENERATIONS, "{"]),
        (400, [GENERATIONS, "[" * 100_000]),
        (400, [GENERATIONS, b'{"prompt": "\xff"}']),
        (400, [GENERATIONS, {"prompt": "a", "negative_text": "b", "cond_scale": 1}]),
        (400, [EDITS, "junk", {"Content-Type": "multipart/form-data"}]),
        (404, ["/v1/chat/completions", {}]),
        (404, ["/../dalle.safetensors"]),
        (405, [GENERATIONS]),
        (405, ["/v1/models", {}]),
        (413, [GENERATIONS, " " * 2_000_000]),
        (413, [GENERATIONS, chunks()]),
        (413, [EDITS, " " * 40_000_000]),
        (413, [EDITS, "", {"Content-Length": str(2**40)}]),
    ]:
        status, answer = server.call(*request)
        assert (status, sorted(answer["error"])) == (expected, ["code", "message", "param", "type"])


def test_mutated_requests_never_hurt_the_server(server):
    draw = random.Random(0)
    fields = {"prompt": "a", "seed": 1, "top_p": 0.5, "stream": "false"}
    white = png_of(Image.new("L", NOISE.size, 255))
    edit = form_of({**fields, "image": png_of(NOISE), "mask": white})
    statuses = set()
    for path, body, headers in [
        (GENERATIONS, json.dumps(fields).encode(), {}),
        (EDITS, *edit),
    ] * 200:
        at = draw.choice([draw.randrange(len(body)), draw.randrange(min(len(body), 500))])
        mutated = body[:at] + draw.randbytes(draw.randrange(3)) + body[at + draw.randrange(9) :]
        statuses.add(server.call(path, mutated, headers)[0])
    assert statuses == {200, 400}


def test_pages_of_other_sites_are_refused(server):
    own = f"localhost:{server.port}"
    for expected, headers in [
        (200, {"Host": own, "Origin": f"http://{own}"}),
        (200, {"Host": "[::1]:9"}),
        (403, {"Host": "site.example"}),
        (403, {"Host": "127.0.0.1.site.example"}),
        (403, {"Host": "site.example", "Origin": "http://site.example"}),
        (403, {"Origin": "http://site.example"}),
        (403, {"Origin": "http://127.0.0.1:1"}),
        (403, {"Origin": "null"}),
    ]:
        assert server.call(GENERATIONS, {"prompt": "a"}, headers)[0] == expected, headers
        assert server.call("/v1/models", headers=headers)[0] == expected, headers


@pytest.mark.parametrize("by_flag", [True, False])
def test_a_key_guards_the_api(checkpoint, by_flag):
    flags = ["--api_key", "secret"] if by_flag else []
    with Server(
        checkpoint, *flags, environment={"DALLE_API_KEY": "secret"[: 6 - by_flag]}
    ) as server:
        for wrong in "secre", "secrex", "secrets":
            with pytest.raises(openai.AuthenticationError):
                client_of(server, wrong).images.generate(prompt="a")
        assert server.call("/v1/models")[0] == 401
        assert server.call("/health")[0] == 200
        assert client_of(server, "secret").images.generate(prompt="a").data
        assert "secret" not in server.log()


def test_what_cannot_be_served_is_refused_at_the_start(checkpoint, server):
    for flags, words in [
        (["--host", "0.0.0.0"], "needs --api_key"),
        (["--port", str(server.port)], "another --port"),
        (["--port", "0", "--dalle_path", str(checkpoint.with_stem("vae"))], "train_vae"),
    ]:
        command = [BIN / "dalle", "serve", "--dalle_path", checkpoint, *flags]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert (result.returncode, words in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize("stream", [False, True])
def test_a_full_queue_is_a_429_until_a_client_goes(checkpoint, stream):
    with Server(checkpoint, "--max_queue", 1, "--max_size", 512, "--batch_size", 1) as server:
        assert server.call(GENERATIONS, {"prompt": "a", "size": "16x516"})[0] == 400
        connection = server.send(GENERATIONS, ENDLESS | {"stream": stream})
        wait_until(server.requests)
        with pytest.raises(openai.RateLimitError):
            client_of(server).images.generate(prompt="a")
        connection.sock.shutdown(socket.SHUT_RDWR)
        wait_until(lambda: server.requests() == 0, seconds=10)
        assert server.draw(prompt="a")


def test_a_short_request_passes_a_long_one_which_a_signal_then_ends(checkpoint):
    with Server(checkpoint, "--max_size", 512, "--batch_size", 2) as server:
        connection = server.send(GENERATIONS, ENDLESS)
        wait_until(server.requests)
        assert server.draw(prompt="b")
        assert server.requests() == 1
    assert connection.getresponse().status == 503


def test_it_follows_a_run_and_outlasts_a_damaged_file(checkpoint, tmp_path):
    path = Path(shutil.copytree(checkpoint.parent, tmp_path / "run"), checkpoint.name)
    with Server(path, "--follow", "--threads", 1) as server:
        before = server.draw(prompt="a", seed=1)[0]
        train(path.parent, "--resume", "--max_steps", 130)
        (expected,) = generated(path, tmp_path, "--text", "a", "--seed", 1, "--num_images", 1)
        assert gap(before, expected) > 1
        wait_until(lambda: gap(server.draw(prompt="a", seed=1)[0], expected) <= 1)
        path.write_bytes(path.read_bytes()[:1000])
        wait_until(lambda: "keeping the last model" in server.log())
        assert gap(server.draw(prompt="a", seed=1)[0], expected) <= 1


def test_the_model_flags_reach_the_server(checkpoint):
    flags = "--weights int8 --attention libtorch --kernels plain --precision bf16 --device cpu"
    with Server(checkpoint, *flags.split(), "--threads", 3) as server:
        assert server.draw(prompt="a")
        for words in "in int8", "Attention: LibTorch's", "kernels: none", "bf16", "3 threads":
            assert words in server.log()


def test_each_flag_of_its_own_is_used_here():
    def flags_of(*command):
        return set(re.findall(r"^ +(--\w+)", run(*command, "--help"), re.M))

    own = flags_of("dalle", "serve") - flags_of("generate")
    assert "--follow" in own
    assert {flag for flag in own if f'"{flag}"' not in Path(__file__).read_text()} == set()


def test_requests_choose_among_the_loras_named_at_the_start(tmp_path):
    model, lora = JANUS / "transformers", JANUS / "peft"
    with Server(model, "--lora", f"{lora}/", "--threads", 1) as server:
        assert server.call("/v1/models")[1]["data"][0]["loras"] == ["peft"]
        choices = [
            ({}, []),
            ({"lora": "peft"}, ["--lora", lora]),
            ({"lora": "peft", "lora_strength": 0.3}, ["--lora", lora, "--lora_strength", 0.3]),
        ]
        drawn = [server.draw(prompt="red", seed=42, **fields)[0] for fields, _ in choices]
        for picture, (_, flags) in zip(drawn, choices, strict=True):
            (expected,) = generated(model, tmp_path, "--text", "red", "--num_images", 1, *flags)
            assert gap(picture, expected) <= 1
        assert gap(drawn[0], drawn[1]) > 10
        status, answer = server.call(GENERATIONS, {"prompt": "red", "lora": str(lora)})
        assert (status, answer["error"]["param"]) == (400, "lora")
