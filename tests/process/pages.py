"""The manual's examples in other languages than YQL; docs/development.md has the rules."""

import os
import re
import subprocess

from harness import PATIENCE_S, ROOT

BLOCK = re.compile(r"^```(?P<language>\w*)\n(?P<text>.*?)^```$", re.MULTILINE | re.DOTALL)


def example(page, start, places=None):
    """The page's one block that begins so. `places` maps its addresses and names to the test's own."""
    blocks = [block["text"] for block in BLOCK.finditer((ROOT / page).read_text())]
    [text] = [block for block in blocks if block.startswith(start)]
    for written, actual in (places or {}).items():
        assert written in text
        text = text.replace(written, actual)
    return text


def shell_variables(freshet):
    """Those of a user who has the program on the PATH, and has chosen no data directory."""
    path = f"{freshet.program.parent}{os.pathsep}{os.environ['PATH']}"
    kept = {name: value for name, value in freshet.variables.items() if name != "FRESHET_DATA"}
    return kept | {"PATH": path, "no_proxy": "*"}


def shell(freshet, script):
    """Runs it in the test's folder, and returns what it prints. Each command must succeed."""
    command = ["bash", "-eu", "-o", "pipefail", "-c", script]
    options = {"cwd": freshet.folder, "env": shell_variables(freshet), "timeout": PATIENCE_S}
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def start(freshet, line, ready):
    """Runs a command in the background, and returns once it has written `ready` to standard error."""
    command = ["bash", "-c", f"exec env {line}"]
    options = {"cwd": freshet.folder, "env": shell_variables(freshet)}
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
    )
    freshet.started.append(process)
    assert any(ready in line for line in process.stderr)
    return process
