"""Keeps resources/report/program-words.txt complete: the words of the text that the program stores in an assessment.

`python -m tests.export.program_words` adds those that are missing, and prints them.
"""

import ast
import re
from pathlib import Path

import pgcaliper
from pgcaliper.assets import resource, shell_script
from pgcaliper.export.known_words import WORD, is_known

LIST = resource("report", "program-words.txt")
PACKAGE = Path(pgcaliper.__file__).parent
# The other packages show or save an assessment, and write no text into it.
WRITERS = ("access", "advise", "collect", "interpret", "measure", "model", "workflows")
# Citations are kept whole, so their authors need not be known words.
CITATIONS = PACKAGE / "advise" / "sources.py"
_ESCAPE = re.compile(r"\\[a-zA-Z]")


def strings_in(source):
    """Every string literal but the docstrings and the regular expressions, whose words are never written."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    compiled = [node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) == "re.compile"]
    unwritten = docstrings | {part for node in compiled for part in ast.walk(node)}
    constants = [node for node in nodes if isinstance(node, ast.Constant) and node not in unwritten]
    return [node.value for node in constants if isinstance(node.value, str)]


def program_texts():
    for file in [PACKAGE / "system.py", *(file for name in WRITERS for file in (PACKAGE / name).rglob("*.py"))]:
        if file != CITATIONS:
            yield from strings_in(file.read_text(encoding="utf-8"))
    # The journal holds each query whole, and a script's messages are quoted in failures.
    yield from (file.read_text(encoding="utf-8") for file in resource("sql").rglob("*.sql"))
    yield from (shell_script(file.name) for file in resource("shell").glob("*.sh"))


def unlisted(texts):
    words = set(WORD.findall(_ESCAPE.sub(" ", " ".join(texts)).lower()))
    return sorted(word for word in words if not is_known(word))


def add(words, file=LIST):
    listed = {*file.read_text(encoding="utf-8").split(), *words}
    file.write_text("".join(f"{word}\n" for word in sorted(listed)), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    missing = unlisted(program_texts())
    add(missing)
    print(f"Added: {' '.join(missing)}" if missing else "No word is missing.")
