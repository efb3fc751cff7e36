"""Files that cannot be read are refused by name, and no text gives a traceback."""

import gzip
import io
import random
import tracemalloc
from contextlib import suppress

import pytest

from pgcaliper.collect.ticket.reading import read_texts
from pgcaliper.model.errors import Failure
from pgcaliper.model.task import Task
from pgcaliper.model.units import MB
from pgcaliper.workflows.assessing import new_assessment, with_snapshot
from pgcaliper.workflows.files import read_description
from pgcaliper.workflows.importing import SourceText, piped_text, with_sources
from tests.support.tickets import SAMPLES, pasted

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(600)
INCLUDES = "".join(f"$ cat {number}.conf\ninclude '{number + 1}.conf'\n" for number in range(1500))
REFUSED = {
    "png": (PNG, "is an image (PNG)"),
    "packed png": (gzip.compress(PNG), "is an image (PNG)"),
    "pdf": (b"%PDF-1.7\n1 0 obj\n", "is a PDF document"),
    "sar": (b"\x96\xd5\x75\x21" + bytes(900), "sadf -d -U sent"),
    "dump": (b"PGDMP\x01\x0f\0" + bytes(900), "is a pg_dump archive"),
    "zip": (b"PK\x03\x04\x14\0" + bytes(900), "is a ZIP archive"),
    "noise": (random.Random(1).randbytes(4000), "is binary data"),
    "unit": (b"name|setting|unit\nwork_mem|4096|0kB\n", "work_mem, on line 2 of sent, has a unit that"),
    "exponent": (b"shared_buffers = 1e99\n", "is outside its range: 1e99"),
    "zero": (b"work_mem = 0\n", "is outside its range: 0"),
    "many includes": (INCLUDES.encode(), "PostgreSQL configuration with over 500 includes"),
    "deep includes": (INCLUDES[:700].encode(), "includes over 10 deep"),
    "short lines": (b"a\n" * 200_000, "is a text of over 100,000 lines"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_what_the_file_is(tmp_path, name):
    content, words = REFUSED[name]
    (tmp_path / "sent").write_bytes(content)
    with pytest.raises(Failure) as refusal:
        with_sources(new_assessment(), [tmp_path / "sent"], Task())
    assert words in str(refusal.value)


def test_a_picture_is_named_on_standard_input_and_as_a_description(tmp_path):
    (tmp_path / "a.toml").write_bytes(PNG)
    with pytest.raises(Failure, match="is an image"):
        read_description(tmp_path / "a.toml")
    with pytest.raises(Failure, match="is an image"):
        piped_text(io.BytesIO(PNG))


def test_blank_lines_take_no_memory():
    text = "\n" * (8 * MB)
    tracemalloc.start()
    try:
        with pytest.raises(Failure, match="only blank space"):
            pasted(text)
        assert tracemalloc.get_traced_memory()[1] < 5 * len(text)
    finally:
        tracemalloc.stop()


def test_aliases_and_nesting_cannot_blow_up():
    laughs = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
    for text in f"{laughs}command: *a59\n", "command: &a [*a]\n", f"command: {'[' * 3000}\n":
        assert pasted(f"{text}mem_limit: 2g\n").facts.unresolved("host.memory.limit")


OTHER_SAMPLES = (
    "$ free -m\n total used free shared cache available\nMem: 7940 3176 595 410 4169 4764\nSwap: 0 0 0\n"
    "MiB Mem : 7940.0 total, 600.0 free, 5000.0 used\nHugePages_Total: 5\nHugepagesize: 2048 kB\n",
    "Architecture: x86_64\nCPU(s): 16\nOn-line CPU(s) list: 0-15\nNUMA node(s): 2\nFlags: fpu pcid hypervisor\n",
    "name|setting|unit\nwork_mem|4096|kB\ncheckpoint_timeout|300|s\n(2 rows)\n| A | Default | Ours |\n"
    "| shared_buffers | 128MB | 1GB |\nrandom_page_cost = 1.1\ninclude 'a.conf'\nwe have max_wal_size is 2GB\n",
    "database,user,cl_active,cl_waiting,sv_active,maxwait\na,b,3,5,8,4\n\ndatabase|total_xact_count|total_wait_time\n"
    "a|10|20\n[databases]\na = host=x pool_size=5\n[pgbouncer]\ndefault_pool_size = 8\n",
)
SPLINTERS = (
    *("0", "-1", "0kB", "1e99", "9" * 30, "1.500", "1,5", "²", "٣", "nan", "", "\0", "\u2028", "\ud800", "\t", "\n"),
    *("|", ":", "'", '"', "{", "}", "[", "]", "*a", "&a", "!x", "<<: 1", "- ", "${x}", "{{", "#", "\\", "? ", "="),
)


def mutated(text, chance):
    for _ in range(chance.randint(1, 4)):
        words = text.split(chance.choice(" \n\t|:="))
        word = chance.choice(words)
        figures = [each for each in text.replace("|", " ").replace(",", " ").split() if each[0].isdigit()]
        at = chance.randrange(len(text) + 1)
        text = chance.choice(
            (
                text.replace(chance.choice(figures or [word]), chance.choice(SPLINTERS), 1),
                text.replace(word, chance.choice((*SPLINTERS, *words)), 1),
                text[:at] + chance.choice(SPLINTERS) + text[at:],
                text[:at] + text[at + chance.randrange(60) :],
            )
        )
    return text


def fuzz(text, seeds):
    for seed in seeds:
        with suppress(Failure):
            snapshot = read_texts([SourceText("text", mutated(text, random.Random(seed)))], Task())
            assert with_snapshot(new_assessment(), snapshot).advice.findings


TEXTS = [*(path.read_text(encoding="utf-8") for path in sorted(SAMPLES.glob("*.txt"))), *OTHER_SAMPLES]


@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
def test_damaged_text_is_read_or_refused(text):
    fuzz(text, range(20))
