"""Naming a file that pgcaliper cannot read, by its first bytes."""

import re
import shlex

from pgcaliper.model.errors import Failure

_UTF_16 = (b"\xff\xfe", b"\xfe\xff")
_CONTROL_BYTES = re.compile(rb"[\x00-\x06\x0e-\x19]")
_SAR = (b"\x96\xd5", b"\xd5\x96")
_OWN_SIGNATURES = {
    b"PGDMP": "a pg_dump archive",
    b"LPKSHHRH": "a systemd journal",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive",
    b"\x7fELF": "a program or a core dump",
}
_GIVE_TEXT = "Give a capture, or the settings and the host's figures as text."
_UNPACK = "Unpack it, and give the files or the folder."


def is_binary(start: bytes) -> bool:
    if start.startswith(_UTF_16):
        return False
    sample = start[:1024]
    return b"\0" in sample or sample.startswith((b"%PDF-", *_SAR)) or len(_CONTROL_BYTES.findall(sample)) > 16


def is_binary_sar(start: bytes) -> bool:
    return start.startswith(_SAR)


def refuse_binary(name: str, start: bytes) -> None:
    if is_binary(start):
        raise unreadable_kind(name, start)


def unreadable_kind(name: str, start: bytes) -> Failure:
    if is_binary_sar(start):
        return Failure(
            f"{name} is a binary sar file, which only the sysstat version that wrote it can read.",
            f"Convert it to text on the server: LC_ALL=C sadf -d -U {shlex.quote(name)} -- -A",
        )
    kind, next_step = _kind(start)
    return Failure(f"{name} is {kind}, which pgcaliper does not read.", next_step)


def _kind(start: bytes) -> tuple[str, str]:
    import puremagic

    for signature, kind in _OWN_SIGNATURES.items():
        if start.startswith(signature):
            return kind, _UNPACK if "Zstandard" in kind else _GIVE_TEXT
    if start.startswith(b"PK\x03\x04"):
        is_document = re.search(rb"\[Content_Types\]|mimetype|word/|xl/|docProps/", start[:2048])
        return (
            ("a text document or a spreadsheet", "Copy its text, and paste that.")
            if is_document
            else ("a ZIP archive", _UNPACK)
        )
    try:
        # A signature of two bytes fits too many files to name one by.
        found = [each for each in puremagic.magic_string(start[:4096]) if len(each.byte_match) > 2 and each.extension]
    except (puremagic.PureError, ValueError):
        found = []
    if not found:
        return "binary data of an unknown kind", _GIVE_TEXT
    ending, media = found[0].extension.lstrip(".").upper(), found[0].mime_type
    if media.startswith("image/"):
        return f"an image ({'JPEG' if 'jpeg' in media else ending})", "Ask for the text that it shows."
    if ending == "PDF":
        return "a PDF document", "Copy its text, and paste that."
    packed = re.search("compress|zip|rar|tar", media)
    return f"a binary file ({ending})", _UNPACK if packed else _GIVE_TEXT
