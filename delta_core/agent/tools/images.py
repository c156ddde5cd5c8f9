"""Turns an image file into one that every provider's API takes. Importing this imports Pillow."""

import base64
import warnings
from io import BytesIO

import PIL.Image
from PIL import ImageOps

from delta_core.base.schema.tool_calls import Image, ToolError

MAX_PIXELS = 50_000_000
MAX_SIDE = 2000
"""The Messages API takes no longer side once a history holds more than 20 images."""
MAX_SENT_BYTES = 3_500_000
"""In base64, this stays under the Messages API's 5 MB."""
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_ORIENTATION_TAG = 274

# Delta has a lower limit of its own, and the warning would be printed over the app.
warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)


def prepare_image(data: bytes, shown: str) -> tuple[Image, str]:
    """Returns the image to send, scaled down if need be, and its size in words. Blocks.

    Raises ToolError, which names the file as `shown`, if the image is broken or too large.
    """
    too_large = ToolError(f"{shown} is over the limit of {MAX_PIXELS:,} pixels. Scale it down.")
    try:
        with PIL.Image.open(BytesIO(data), formats=_FORMATS) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise too_large
            picture.load()
            size, kind = f"{picture.width}x{picture.height} pixels", str(picture.format)
            if not _can_send_as_it_is(picture, data):
                data, kind = _encode_anew(picture)
                size += ", sent scaled down" if max(picture.size) > MAX_SIDE else ""
    except PIL.Image.DecompressionBombError as error:
        raise too_large from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise ToolError(f"{shown} is not a whole PNG, JPEG, GIF or WebP image.") from error
    return Image(f"image/{kind.lower()}", base64.b64encode(data).decode()), size


def _can_send_as_it_is(picture: PIL.Image.Image, data: bytes) -> bool:
    """Some APIs reject an animation, and ignore the tag by which a camera turns a photo."""
    return (
        max(picture.size) <= MAX_SIDE
        and len(data) <= MAX_SENT_BYTES
        and not getattr(picture, "is_animated", False)
        and picture.getexif().get(_ORIENTATION_TAG, 1) == 1
    )


def _encode_anew(picture: PIL.Image.Image) -> tuple[bytes, str]:
    """Returns the first frame, upright and within the limits, with the name of its format."""
    frame = ImageOps.exif_transpose(picture).convert("RGBA")
    frame.thumbnail((MAX_SIDE, MAX_SIDE))
    # PNG keeps the text of a screenshot sharp. JPEG is for photos, and for what is still too large.
    if picture.format not in ("JPEG", "MPO"):
        frame.save(lossless := BytesIO(), "PNG")
        if lossless.tell() <= MAX_SENT_BYTES:
            return lossless.getvalue(), "PNG"
    paper = PIL.Image.new("RGB", frame.size, "white")
    paper.paste(frame, mask=frame)
    paper.save(lossy := BytesIO(), "JPEG", quality=80)
    return lossy.getvalue(), "JPEG"
