"""Frames, trees and the log of one attempt, with secrets kept out of them."""

import hashlib
import io
import json
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from PIL import Image, ImageDraw

from checkfarm_core.geometry import Rect
from checkfarm_core.results import Snapshot
from checkfarm_core.screens.model import Screen
from checkfarm_worker.engine.timing import Timing
from checkfarm_worker.engine.variables import Variables

Shot = Future[Snapshot]

_FRAME_WIDTH = 560
_JPEG_QUALITY = 72
_MASK_COLOUR = (60, 60, 67)


class Evidence:
    def __init__(self, variables: Variables, timing: Timing) -> None:
        self.blobs: dict[str, bytes] = {}
        self.on_picture: Callable[[Screen, Image.Image | None], None] = lambda *_: None
        self._fingerprints: dict[Shot, int] = {}
        self._latest: tuple[Shot, Rect, bytes | None, list[Rect]] | None = None
        self._variables = variables
        self._timing = timing
        self._started = timing.now()
        self._lines: list[tuple[int, str]] = []
        # Encoding takes longer than a tap, so the device does not wait for it.
        self._encoder = ThreadPoolExecutor(1, "frames")

    @property
    def elapsed_ms(self) -> int:
        return round((self._timing.now() - self._started) * 1000)

    def log(self, line: str) -> None:
        self._lines.append((self.elapsed_ms, line))

    def keep(self, screen: Screen, picture: bytes | None, after: Screen | None = None) -> Shot:
        """`after` is a read made after the picture, to prove where the secrets were in it."""
        masks: list[Rect] = []
        if self._variables.has_secrets:
            masks = self._secret_places(screen)
            if after is None or (
                after.fingerprint != screen.fingerprint and (masks or self._secret_places(after))
            ):
                picture = None
        shot = self._encoder.submit(self._snapshot, screen, picture, masks)
        self._fingerprints[shot] = screen.fingerprint
        self._latest = shot, screen.frame, picture, masks
        return shot

    def picture_of(self, shot: Shot) -> tuple[Image.Image | None, list[Rect]]:
        """The latest shot at its full size, with its secrets painted over, and where they are."""
        if self._latest is None or self._latest[0] is not shot:
            return None, []
        _, frame, picture, masks = self._latest
        image = decode_picture(picture) if picture else None
        return image and _painted(image, frame, masks), masks

    def fingerprint_of(self, shot: Shot) -> int:
        return self._fingerprints[shot]

    def finish(self) -> str:
        """Waits for the frames, and stores the log."""
        self._encoder.shutdown()
        lines = (f"{at / 1000:8.3f}  {self._variables.mask(line)}\n" for at, line in self._lines)
        return self.store("".join(lines).encode(errors="replace"))

    def _secret_places(self, screen: Screen) -> list[Rect]:
        if screen.cut_off:
            return [screen.frame]
        is_secret = self._variables.is_secret
        places = [
            element.place.grown(2)
            for element in screen.elements
            if any(text and is_secret(text) for text in (element.label, element.value))
            or (element.type == "SecureTextField" and element.content)
        ]
        if screen.system:
            # The app shows behind a system dialog, and its tree cannot be read then.
            places += screen.frame.without(screen.dialog.frame) if screen.dialog else [screen.frame]
        # The keyboard offers completions of what was typed.
        return [*places, screen.keyboard] if places and screen.keyboard else places

    def _snapshot(self, screen: Screen, picture: bytes | None, masks: list[Rect]) -> Snapshot:
        image = decode_picture(picture) if picture else None
        self.on_picture(screen, image)
        frame = _encode(image, screen.frame, masks) if image else None
        return Snapshot(
            size=screen.size,
            frame=self.store(frame) if frame else None,
            tree=self.store(self._tree(screen)),
        )

    def _tree(self, screen: Screen) -> bytes:
        """The shown elements that have a text or can be operated, in the tree's order."""
        mask = self._variables.mask
        elements = [
            {"type": e.type, "frame": e.frame}
            | {key: mask(text) for key in ("id", "label", "value") if (text := getattr(e, key))}
            | ({} if e.enabled else {"enabled": False})
            | ({"selected": True} if e.selected else {})
            for e in screen.shown
            if e.of_app and (e.id or e.label or e.value or e.is_control)
        ]
        tree = {"version": 1, "elements": elements}
        return json.dumps(tree, ensure_ascii=False).encode(errors="replace")

    def store(self, data: bytes) -> str:
        sha = hashlib.sha256(data).hexdigest()
        self.blobs[sha] = data
        return sha


def decode_picture(picture: bytes) -> Image.Image | None:
    try:
        return Image.open(io.BytesIO(picture)).convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None


def _encode(image: Image.Image, screen: Rect, masks: list[Rect]) -> bytes | None:
    painted = _painted(image.reduce(max(image.width // _FRAME_WIDTH, 1)), screen, masks)
    if painted is None:
        return None
    output = io.BytesIO()
    painted.save(output, "JPEG", quality=_JPEG_QUALITY)
    return output.getvalue()


def _painted(image: Image.Image, screen: Rect, masks: list[Rect]) -> Image.Image | None:
    scale = image.width / (screen.width or 1)
    if masks and abs(image.height / scale - screen.height) > 4:
        return None  # Turned or cropped, so the masks would miss.
    draw = ImageDraw.Draw(image)
    for mask in masks:
        draw.rectangle(
            [edge * scale for edge in (*mask[:2], mask.right, mask.bottom)], _MASK_COLOUR
        )
    return image
