"""Chooses the fonts for a PDF, and notices text that none of them can print."""

import functools
import re
import unicodedata
from typing import TYPE_CHECKING

from pgcaliper.assets import FONT_FAMILY, font_files
from pgcaliper.model.units import listed

if TYPE_CHECKING:
    from typst import Fonts

_ALWAYS_PRINTABLE = frozenset("×→–—−’‘“”›…·µ")
_EAST_ASIAN = {"CJK", "HIRAGANA", "KATAKANA", "HANGUL", "IDEOGRAPHIC", "FULLWIDTH", "HALFWIDTH"}
# Typst prints a box for a missing glyph without a word, but refuses to put one in an archival PDF.
_PROOF = f'#set text(font: "{FONT_FAMILY}")\n#for each in sys.inputs.text.codepoints() {{ par(each) }}'.encode()
_REFUSED = re.compile(r'the text `"(.+?)"` could not be displayed')


def fonts_for(text: str, *, system: bool = False) -> tuple["Fonts", tuple[str, ...]]:
    """The fonts and any warnings. The machine's own fonts are searched only when needed, as that can be slow."""
    unusual = {each for each in text if not each.isascii() and each.isprintable()} - _ALWAYS_PRINTABLE
    if not system and not _missing(unusual, _bundled()):
        return _bundled(), ()
    fonts = _load(system=True)
    by_font: dict[str, list[str]] = {}
    for character in sorted(_missing(unusual, fonts)):
        by_font.setdefault(_font_with(character), []).append(character)
    return fonts, tuple(
        f"No installed font can print {listed(characters[:8])}{' among others' if len(characters) > 8 else ''}, so "
        f"the PDF shows boxes instead. Install {font}, and export it again."
        for font, characters in by_font.items()
    )


@functools.cache
def _bundled() -> "Fonts":
    return _load(system=False)


def _load(*, system: bool) -> "Fonts":
    import typst

    return typst.Fonts(include_system_fonts=system, font_paths=[str(font_files()[0].parent)])


def _missing(characters: set[str], fonts: "Fonts") -> set[str]:
    import typst

    if not characters:
        return set()
    try:
        text = "".join(characters)
        typst.compile(_PROOF, font_paths=fonts, sys_inputs={"text": text}, pdf_standards=["a-2b"], timestamp=0)
    except typst.TypstError as error:
        return characters & set("".join(_REFUSED.findall(error.diagnostic)))
    return set()


def _font_with(character: str) -> str:
    script = re.split("[ -]", unicodedata.name(character, "CJK"))[0]
    if script in _EAST_ASIAN:
        return "Noto Sans CJK"
    if unicodedata.category(character).startswith(("L", "M", "N")):
        return f"Noto Sans {script.title()}"
    return "Noto Emoji or Noto Sans Symbols"
