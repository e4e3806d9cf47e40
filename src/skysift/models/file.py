"""The model file: a zip of a JSON card, ONNX graphs and safetensors weights. Nothing is pickled."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from skysift.errors import ModelError
from skysift.files import staged
from skysift.models.card import Card

BUNDLED = Path(__file__).with_name("default.skysift")
MOST_BYTES = 512 * 2**20
"""Of the file, and of all that it unpacks to."""

Network = Literal["detector", "screener"]
_CARD = "card.json"
_MOST_CARD_BYTES = 4 * 2**20


def graph_name(network: Network, *, int8: bool) -> str:
    return f"{network}.{'int8' if int8 else 'float'}.onnx"


def weights_name(network: Network) -> str:
    return f"{network}.safetensors"


def write_model(path: Path, card: Card, parts: Mapping[str, bytes]) -> None:
    with staged(path) as target, zipfile.ZipFile(target, "w") as archive:
        for name, content in {_CARD: card.to_json().encode(), **parts}.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


class ModelFile:
    """A model as it was when opened, whatever becomes of the file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            if path.stat().st_size > MOST_BYTES:
                raise self._too_large(MOST_BYTES)
            self._archive = zipfile.ZipFile(io.BytesIO(path.read_bytes()))
        except OSError as error:
            raise ModelError(f"cannot read {path}: {error.strerror}") from error
        except zipfile.BadZipFile as error:
            raise ModelError(f"{path} is not a skysift model, or is cut off") from error
        entries = self._archive.infolist()
        if sum(entry.file_size for entry in entries) > MOST_BYTES:
            raise self._too_large(MOST_BYTES)
        if any(entry.filename == _CARD and entry.file_size > _MOST_CARD_BYTES for entry in entries):
            raise ModelError(f"{path} has a card of over {_MOST_CARD_BYTES >> 20} MB")
        self.card = Card.from_json(self.part(_CARD), str(path))
        self.parts = [entry.filename for entry in entries if entry.filename != _CARD]
        checksums = repr([(entry.filename, entry.CRC) for entry in entries])
        self.fingerprint = hashlib.sha256(checksums.encode()).hexdigest()[:16]

    def part(self, name: str) -> bytes:
        try:
            entry = self._archive.getinfo(name)
            with self._archive.open(entry) as file:
                # Bounded, since an archive can understate what it unpacks to.
                return file.read(entry.file_size + 1)
        except KeyError:
            raise ModelError(f"{self.path} is not a skysift model: it has no {name}") from None
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise ModelError(f"{self.path} is damaged ({error})") from error

    def _too_large(self, limit: int) -> ModelError:
        return ModelError(f"{self.path} holds over {limit >> 20} MB, the limit for a model")


def rewrite_card(file: ModelFile, card: Card) -> None:
    write_model(file.path, card, {name: file.part(name) for name in file.parts})
