"""Settings and hardware within a sentence. A plain statement is read, and anything else is asked about."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pgcaliper.collect.ticket.hardware import hardware_in
from pgcaliper.collect.ticket.host_phrases import RAM, HostPhrase, host_phrases, possible_ram
from pgcaliper.collect.ticket.prose import is_hedged, is_plain, names_a_setting, sentences_of, setting_in
from pgcaliper.collect.ticket.text import Given, Part, SourceLine
from pgcaliper.collect.ticket.values import definitions, is_readable, question
from pgcaliper.collect.ticket.written_units import unit_named_in
from pgcaliper.model.facts import inferred, major_version
from pgcaliper.model.snapshot import Question
from pgcaliper.model.units import listed
from pgcaliper.model.vocabulary import TERMS

TITLE = "settings written out"
HOST_TITLE = "a description of the server"
_VALUE = (
    r"-?\d[\d.,']{0,16}(?<![.,'])(?: \d{3}){0,3}(?: ?(?:[kmgt]i?b|[kmgt]|ms|min|s|h)\b)?(?![\w%*/]|[.,]\d| ?%)"
    r"|(?:on|off|try|true|false|lz4|zstd|pglz|minimal|replica|logical)\b"
)
_STATEMENT = re.compile(
    r"""(?i)(?<![\w.$-])([a-z]+_\w{1,60})['"]?"""
    r"(\s*(?:=>?|:|[–—-] )\s*|\s+(?:(?:is|are|currently|now|still|set|to|at|of)\s+){0,5})"
    rf"""['"]?({_VALUE})['"]?"""
)
_ANY_VALUE = re.compile(rf"(?i)(?<![\w.])(?:{_VALUE})")
_REMARK = re.compile(r"(?:\s#|\s--\s|\s//).*|\s\([^()]*\)\W*$")
_SENTENCE_END = re.compile(r"(?<=[\w)%])[.!] +")
_REST_IS_DEFAULT = re.compile(
    r"(?i),? (?:and )?(?:everything else|the rest|all else|otherwise)(?: is| are)?(?: left)?(?: at)? defaults?\b"
)
# Such a question asks for a cause or a figure, and casts no doubt on what was stated before it.
_CLOSING_QUESTION = re.compile(r"(?i)(?<=[\w)])[.!] +((?:what|why|where|how|any idea)\b[^.!?]{0,200}[?!]+)$")
_ABOUT_A_PROPOSAL = re.compile(r"(?i)\b(?:think|about|sounds?|looks?|would|if|not)\b")
_MEMORY_IN_USE = re.compile(r"(?i)\b(?:us(?:e|es|ing)|(?<!is )at|now|currently|set)\b")
_MAPPING_KEY = re.compile(r"""(\s*)(?:- )?['"]?([\w.-]+)['"]?\s*[:=]\s*[{|]?\s*""")
_OF_THE_SERVER = re.compile(r"(?i)param|postgres|pg|conf|setting|guc|flag|tun|primary|values|(?-i:^[A-Z])")
_NAMES_POSTGRES = re.compile("(?i)postgres|pg")
_ANOTHER_VERSION = re.compile(
    r"(?i)\b(?:upgrad|migrat|mov(?:e|ing)|switch|plan|consider|docs?\b|documentation|manual|client|psql|since|until"
    r"|staging|test|old|previous)|\b(?:to|from|in|than|if|not) (?:postgres|pg)|https?:"
)
_LONGEST = 2000


def recognise_sentences(lines: Sequence[SourceLine]) -> Iterator[Part]:
    parents: list[tuple[int, str]] = []
    for line in lines:
        text = line.text
        if not text or len(text) > _LONGEST or text.lstrip().startswith(("#", ";")):
            continue
        indent = len(text) - len(text.lstrip())
        parents = [each for each in parents if each[0] < indent]
        if key := _MAPPING_KEY.fullmatch(text):
            parents.append((indent, key[2]))
        elif re.search(r"[_\d]", text):
            # Under a key such as `pool`, max_connections is another program's.
            foreign = parents and not _OF_THE_SERVER.search(parents[-1][1])
            hardware = list(hardware_in(text))
            for sentence in _sentences(text):
                piece = replace(line, text=sentence)
                for part in (not foreign and [*_statements(piece)]) or _beside_other_words(piece, hardware):
                    yield replace(part, partly_read=[line])


def version_in_passing(lines: Sequence[SourceLine]) -> Part | None:
    """As in `Postgres 14 died again`, unless the text names another version too, or speaks of moving to one."""
    named = [
        (sentence, str(each.value))
        for line in lines
        if len(line.text) <= _LONGEST and _NAMES_POSTGRES.search(line.text)
        for sentence in sentences_of(line.text)
        for each in host_phrases(sentence)
        if each.key == "server.version"
    ]
    if len({major_version(version) for _, version in named}) != 1:
        return None
    if any(_ANOTHER_VERSION.search(sentence) for sentence, _ in named):
        return None
    return Part(HOST_TITLE, (), facts={"server.version": inferred(named[0][1], "The text says so")})


def _sentences(text: str) -> list[str]:
    """A hedge keeps the line whole. One about a setting leaves out the sentences before any setting is named."""
    text = _REST_IS_DEFAULT.sub("", text)
    if (closing := _CLOSING_QUESTION.search(text)) and not _ABOUT_A_PROPOSAL.search(closing[1]):
        return [*_sentences(text[: closing.start()]), closing[1]]
    sentences = _SENTENCE_END.split(text)
    if not is_hedged(text):
        return sentences
    first = next((at for at, each in enumerate(sentences) if names_a_setting(each)), 0)
    if all(at >= first and names_a_setting(each) for at, each in enumerate(sentences) if is_hedged(each)):
        return [*sentences[:first], ". ".join(sentences[first:])]
    return [text]


def _statements(line: SourceLine) -> Iterator[Part]:
    text = _REMARK.sub("", line.text)
    matches = [match for match in _STATEMENT.finditer(text) if match[1].lower() in definitions()]
    found = [Given(line, match[1].lower(), match[3], origin="sentence") for match in matches]
    rest = _STATEMENT.sub(lambda match: " " if match[1].lower() in definitions() else match[0], text)
    # Hardware is often given in brackets, which for a setting hold a remark.
    rest = rest if found else line.text
    phrases = list(host_phrases(rest))
    if not (found or phrases):
        return
    for phrase in phrases:
        rest = rest.replace(phrase.text, " ")
    # In a sentence, `work_mem is 64` need not mean kB. SET is for one session.
    unit_in_remark = unit_named_in(line.text[len(text) :])
    without_unit = any(
        definitions()[each.name].unit
        and each.value.isdigit()
        and (match[2].strip() not in ("=", ":") or unit_in_remark)
        for each, match in zip(found, matches, strict=True)
    )
    for_session = re.match(r"(?i)\W*set\b|\W*\{\w+=", text)
    facts = {each.key: inferred(each.value, "The text says so") for each in phrases}
    in_doubt = len(facts) < len(phrases) or (RAM in facts and _MEMORY_IN_USE.search(rest))
    plain = is_plain(rest if found else rest.replace("|", " ")) and all(map(is_readable, found))
    if without_unit or for_session or in_doubt or not plain:
        return
    if found:
        yield Part(TITLE, [line], settings=found)
    if facts:
        yield Part(HOST_TITLE, [line], facts=facts)


def _beside_other_words(line: SourceLine, hardware: Sequence[HostPhrase]) -> Iterator[Part]:
    """Plainly listed hardware is read. The values that follow a setting's name are offered as its readings."""
    if facts := {each.key: inferred(each.value, "The text says so") for each in hardware if each.text in line.text}:
        yield Part(HOST_TITLE, [line], facts=facts)
    named = [(match, name) for match in re.finditer(r"\w+", line.text) if (name := setting_in(match[0]))]
    questions: list[Question] = []
    for at, (match, name) in enumerate(named):
        end = named[at + 1][0].start() if named[at + 1 :] else len(line.text)
        values = _ANY_VALUE.findall(line.text[match.end() : min(end, match.end() + 60)])
        candidates = [Given(line, name, value) for value in values]
        if definitions()[name].type in ("integer", "real"):
            cause = f"The text on {line.place} names {name}, but does not say plainly which value is in force."
            sized = [
                each
                for each in candidates
                if not (definitions()[name].unit and len(each.value) < 4 and each.value.isdigit())
            ]
            questions += question(cause, {each.value: [each] for each in sized if not re.search(r"[${]", line.text)})
    sizes = {TERMS[RAM].show(size): {RAM: size} for size in possible_ram(line.text)}
    if sizes and RAM not in facts:
        questions.append(
            Question(f"The text on {line.place} gives {listed(sizes)} of memory, which need not be the RAM.", sizes)
        )
    if questions:
        yield Part("", [line], questions=tuple(questions))
