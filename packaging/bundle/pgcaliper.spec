# PyInstaller's recipe, for Linux, Windows and macOS. build.py runs it.
import os
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules

root = Path(SPECPATH).parents[1]
UNUSED_QT = "Concurrent DBus Designer Help Network PrintSupport Qml Quick QuickWidgets Sql UiTools Xml".split()
# Qt's hooks bring plugins along, and with them libraries that nothing here loads.
UNUSED_FILES = (
    *("Qt6Qml", "Qt6Quick", "Qt6Pdf", "Qt6VirtualKeyboard", "Qt6EglFS", "Qt6EglFs", "Qt6Network", "opengl32sw"),
    *("egldeviceintegrations", "qeglfs", "qlinuxfb", "qminimal", "qvkkhr", "qvnc", "qgtk3", "plugins/generic"),
    *("qtiff", "qwebp", "qtga", "qwbmp", "qicns", "qgif", "qpdf", "virtualkeyboard", "translations"),
)

analysis = Analysis(
    [str(root / "app" / "pgcaliper" / "__main__.py")],
    pathex=[str(root / "app")],
    datas=[
        (str(root / "resources"), "pgcaliper/_resources"),
        (str(root / "docs"), "pgcaliper/_docs"),
        *collect_data_files("font_source_sans_pro", includes=["files/*.ttf"]),
        *collect_data_files("hcl2", includes=["*.lark", ".lark_cache.bin"]),
        *collect_data_files("puremagic", includes=["*.json"]),
        *collect_data_files("qtawesome", includes=["fonts/phosphor-*"]),
    ],
    hiddenimports=[*collect_submodules("pgcaliper"), "font_source_sans_pro", "qtawesome"],
    runtime_hooks=os.environ.get("PGCALIPER_BUNDLE_HOOKS", "").split(),
    excludes=["tkinter", "qtpy", "mypy", "pytest", "hypothesis", "setuptools", *(f"PySide6.Qt{name}" for name in UNUSED_QT)],
)


def used(entries):
    return [
        entry
        for entry in entries
        if not any(name in Path(entry[0]).as_posix() for name in UNUSED_FILES)
        and (Path(entry[0]).parts[0] != "qtawesome" or "phosphor" in entry[0])
    ]


modules = PYZ(analysis.pure)


def program(name, **options):
    return EXE(modules, analysis.scripts, exclude_binaries=True, name=name, upx=False, **options)


if sys.platform == "win32":
    # A Windows program either has a console or has none, so the window gets one of its own.
    programs = [program("pgcaliper", hide_console="hide-early"), program("pgcaliper-window", console=False)]
else:
    programs = [program("pgcaliper", console=sys.platform != "darwin")]
folder = COLLECT(*programs, used(analysis.binaries), used(analysis.datas), name="pgcaliper", upx=False)
if sys.platform == "darwin":
    BUNDLE(folder, name="pgcaliper.app", bundle_identifier="pgcaliper")
