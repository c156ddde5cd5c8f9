"""Images, named with `@` in a request or read with `read_file`."""

import base64
from io import BytesIO

import PIL.Image
import pytest

from delta_core.agent.tools.images import prepare_image
from delta_core.base.schema.tool_calls import ToolError
from tests.support.replies import calls
from tests.support.user import DONE, READ_ONLY


def draw(size=(4, 4), kind="PNG", mode="RGB"):
    PIL.Image.new(mode, size).save(data := BytesIO(), kind)
    return data.getvalue()


def list_images(seen):
    return [part.block for part in seen.parts if part.block.get("type") == "image"]


async def test_mentioned_images_are_attached_under_the_read_rules(api, repo, user, send, tmp_path):
    repo.write("my shot.png", draw())
    repo.write("photo.png", draw(kind="JPEG"))
    repo.write("secrets/a.png", draw())
    repo.write("broken.gif", "not an image")
    (tmp_path / "outside.png").write_bytes(draw())
    api.on("triage", READ_ONLY)
    api.on("answer", DONE)
    text = 'See @"my shot.png", (@photo.png). @secrets/a.png @../outside.png @broken.gif @no.png'
    await send(text, permissions="ask", deny=["read(secrets/**)"])
    first, second = (image["source"] for image in list_images(api.seen("answer")[0]))
    assert (base64.b64decode(first["data"]), second["media_type"]) == (draw(), "image/jpeg")
    for name in ("secrets/a.png", "../outside.png", "broken.gif", "no.png"):
        assert f"{name} is not attached." in user.notices


async def test_a_refused_image_names_the_users_whole_reason_and_no_advice(api, repo, user, send):
    repo.write("a.png", draw())
    api.on("triage", READ_ONLY)
    api.on("answer", DONE)
    user.will_permit("reject:Private. Do not send it")
    await send("See @a.png", permissions="strict")
    assert user.notices.endswith("Their reason: Private. Do not send it")


@pytest.mark.parametrize("model", ["claude-sonnet-5-6", "openai:gpt-6-sol"])
async def test_read_file_shows_an_image_to_either_api(api, chat_api, repo, send, model):
    repo.write("a.png", draw())
    server = chat_api if model.startswith("openai") else api
    api.on("triage", READ_ONLY)
    reads = calls(("read_file", {"path": "a.png"}), ("read_file", {"path": "app.py"}))
    server.on("answer", reads, DONE)
    assert (await send(agent_model=model)).status == "answered"
    assert len(list_images(server.seen("answer")[-1])) == 1


def test_a_large_image_is_scaled_down_and_a_huge_or_torn_one_refused():
    image, size = prepare_image(draw((4000, 100)), "a.png")
    assert PIL.Image.open(BytesIO(base64.b64decode(image.data))).size == (2000, 50)
    assert size == "4000x100 pixels, sent scaled down"
    with pytest.raises(ToolError, match="limit of 50,000,000 pixels"):
        prepare_image(draw((8000, 8000), mode="1"), "a.png")
    with pytest.raises(ToolError, match="not a whole"):
        prepare_image(draw((500, 500))[:200], "a.png")
