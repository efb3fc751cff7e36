"""Finds YAML, JSON and HCL within a text, and parses it into plain trees. No tag, function or template is run."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import TYPE_CHECKING, Literal

from pgcaliper.collect.ticket.text import SourceLine
from pgcaliper.model.task import Task

if TYPE_CHECKING:
    import yaml

Syntax = Literal["yaml", "hcl"]
_MOST_CHARACTERS = 600_000
"""In all documents together. The rest is left to the readers of single lines, and to the accounting."""
_MOST_NODES = 100_000
"""Once aliases are expanded."""
_MOST_REPAIRS = 4
_DEEPEST = 40
_KEY = re.compile(r"""(\s*)(?:- +)?['"]?([A-Za-z][\w./-]{0,80})['"]?:(?:\s|$)""")
_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*(?:"|$)|\s*\[$')
_HCL = re.compile(r'\s*(?:(?:resource|module)(?: +"?[\w-]+"?){1,2}|parameters?|database_flags)\s*=?\s*[{\[]')
_WORTH_PARSING = re.compile(r"(?i)parameter|limit|image|resources|postgres|shm|primary|database_flags")
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*+"|"|(?:#|//).*')
_CLOSERS = {"{": "}", "[": "]"}
_ELISION = re.compile(r"\s*(?:- )?(?:\.{3,}|…|[\[(<](?:\.{3}|…|snip\w*)[\])>]|--More--.*)")
_PLAIN_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "seq", "map")}


@dataclass(frozen=True, eq=False)
class TreeNode:
    """A scalar has text, a mapping has children by their keys, and a list has them by number."""

    own_lines: Sequence[SourceLine]
    text: str = ""
    children: dict[str, "TreeNode"] = field(default_factory=dict)
    size: int = 1

    def find(self, path: str) -> list["TreeNode"]:
        """A path is keys in any case, parted by `/`. `*` stands for every child."""
        nodes = [self]
        for key in filter(None, path.lower().split("/")):
            nodes = [child for node in nodes for name, child in node.children.items() if key in ("*", name.lower())]
        return nodes

    def words(self) -> str:
        return " ".join(filter(None, (self.text, *(child.words() for child in self.children.values()))))

    def lines(self) -> list[SourceLine]:
        return [*self.own_lines, *(line for child in self.children.values() for line in child.lines())]


@dataclass(frozen=True)
class ParsedDocument:
    syntax: Syntax
    root: TreeNode
    lines: Sequence[SourceLine]


def documents(lines: Sequence[SourceLine], task: Task) -> Iterator[ParsedDocument]:
    at, allowance = 0, _MOST_CHARACTERS
    while at < len(lines):
        text, closers = lines[at].text, ""
        syntax: Syntax = "hcl" if _HCL.match(text) else "yaml"
        if syntax == "hcl" or _JSON.match(text):
            end, closers = _end_of_brackets(lines, at)
        elif key := _KEY.match(text):
            end = _end_of_yaml(lines, at, len(key[1]))
        else:
            at += 1
            continue
        block, at = lines[at:end], end
        texts = [line.text + line.overflow for line in block]
        length = sum(map(len, texts)) + 1000
        if length <= allowance and (block[1:] or "{" in text) and any(map(_WORTH_PARSING.search, texts)):
            task.check()
            allowance -= length
            texts = ["" if _ELISION.fullmatch(each) else each for each in texts]
            if _nesting(texts) <= _DEEPEST and (root := (_hcl if syntax == "hcl" else _yaml)(block, texts, closers)):
                yield from (ParsedDocument(syntax, each, block) for each in root.find("items/*") or [root])


def _nesting(texts: Sequence[str]) -> int:
    """The YAML parser slows quadratically with the depth of brackets."""
    brackets = re.findall(r"[][{}]", "".join(texts))
    return max(accumulate(brackets, lambda depth, each: max(depth + (1 if each in _CLOSERS else -1), 0), initial=0))


def _end_of_brackets(lines: Sequence[SourceLine], start: int) -> tuple[int, str]:
    """Also the brackets that a text which was cut short leaves open."""
    waiting: list[str] = []
    end = start
    while end < len(lines) and lines[end].source == lines[start].source and (waiting or end == start):
        text = lines[end].text + lines[end].overflow
        if waiting and re.match(r"[$%] |[A-Z]\w*,? \w+ \w", text):
            break
        for bracket in re.findall(r"[][{}]", _STRING_OR_COMMENT.sub("", text)):
            if bracket in _CLOSERS:
                waiting.append(_CLOSERS[bracket])
            elif waiting:
                waiting.pop()
        end += 1
    return end, "\n".join(reversed(waiting))


def _end_of_yaml(lines: Sequence[SourceLine], start: int, indent: int) -> int:
    """It ends with a line that is further out, or that is level with its first line and is no key."""
    in_list = lines[start].text.lstrip().startswith("-")
    is_prose = lines[start].text.lstrip()[0].isupper()
    for end in range(start + 1, len(lines)):
        text = lines[end].text
        content = text.lstrip()
        if lines[end].source != lines[start].source:
            return end
        if not content or content[0] == "#" or _ELISION.fullmatch(text) or len(text) - len(content) > indent:
            continue
        key = _KEY.match(text)
        # `Note: ...` is prose, unless the document's own keys are written so.
        belongs = content.startswith("- ") or (key and not in_list and key[2][0].isupper() == is_prose)
        if len(text) - len(content) < indent or not belongs:
            return end
    return len(lines)


def _yaml(block: Sequence[SourceLine], texts: list[str], closers: str) -> TreeNode | None:
    import yaml

    texts = [re.sub(r"^\s+", lambda indent: indent[0].expandtabs(4), each) for each in texts]
    # Any other line break would put the parser's line numbers out.
    texts = [re.sub("[\x85\u2028\u2029]", " ", each) for each in texts]
    for _ in range(_MOST_REPAIRS):
        try:
            # Composing builds no objects, so a tag is only a label.
            root = yaml.compose("\n".join(texts).rstrip(", \n") + f"\n{closers}", yaml.BaseLoader)
            return _from_yaml(root, block, {}) if root else None
        except yaml.MarkedYAMLError as error:
            # A line of a template, or a remark, is left out.
            marks = [mark.line for mark in (error.problem_mark, error.context_mark) if mark and mark.line < len(texts)]
            if isinstance(error, yaml.scanner.ScannerError):
                marks.reverse()
            if not marks or (_KEY.match(texts[marks[0]]) and texts[marks[0]].endswith(":")) or not texts[marks[0]]:
                return None
            texts[marks[0]] = ""
        except (yaml.YAMLError, RecursionError, OverflowError, ValueError):
            return None
    return None


def _from_yaml(node: "yaml.Node", block: Sequence[SourceLine], seen: dict[int, TreeNode]) -> TreeNode:
    if id(node) in seen:
        return seen[id(node)]
    first, last = node.start_mark.line, node.end_mark.line - (node.end_mark.column == 0)
    children: dict[str, TreeNode] = {}
    text = ""
    if node.tag not in _PLAIN_TAGS:
        own = block[first : first + 1]
    elif isinstance(node.value, str):
        own, text = block[first : max(first, last) + 1], node.value
    else:
        own = block[first : first + 1]
        for number, entry in enumerate(node.value):
            key, value = entry if isinstance(entry, tuple) else (None, entry)
            child = _from_yaml(value, block, seen)
            if key and key.value == "<<":
                for merged in child.find("*") if "0" in child.children else [child]:
                    children = merged.children | children
            else:
                children[key.value if key and isinstance(key.value, str) else str(number)] = child
    seen[id(node)] = TreeNode(own, text, children, 1 + sum(child.size for child in children.values()))
    if seen[id(node)].size > _MOST_NODES:
        raise OverflowError
    return seen[id(node)]


def _hcl(block: Sequence[SourceLine], texts: list[str], closers: str) -> TreeNode | None:
    import hcl2
    from lark.exceptions import LarkError

    options = hcl2.SerializationOptions(with_comments=False, explicit_blocks=False, strip_string_quotes=True)
    try:
        return _from_hcl(hcl2.loads("\n".join([*texts, closers, ""]), serialization_options=options), block)
    except (LarkError, RuntimeError, ValueError):
        return None


def _from_hcl(value: object, block: Sequence[SourceLine]) -> TreeNode:
    """The parser gives no line numbers for attributes, so a scalar is placed at the first line that quotes it."""
    if isinstance(value, dict | list):
        entries = value.items() if isinstance(value, dict) else enumerate(value)
        return TreeNode((), children={str(key).strip('"'): _from_hcl(child, block) for key, child in entries})
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return TreeNode([next((line for line in block[:2000] if f'"{text}"' in line.text), block[0])], text)
