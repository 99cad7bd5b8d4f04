"""Joining a task's standalone program, and the shared parts that it imports, into one file."""

import ast
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

SHARED = "perceptlab.export.standalone."
PACKAGES = {"cv2": "opencv-python-headless", "PIL": "pillow"}  # where pip's name is another


@dataclass(frozen=True)
class Program:
    """A program that needs nothing of perceptlab.

    Attributes:
        steps: What it does in words, which are the docstrings of its files.
        packages: What must be installed for it.
    """

    steps: str
    code: str
    packages: list[str]

    @classmethod
    def read(cls, path: Path) -> "Program":
        """The program in a file, with the shared parts in place of their imports."""
        steps, bodies, imports = [], [], []
        for text in _sources(path).values():
            module, lines = ast.parse(text), dict(enumerate(text.splitlines(), 1))
            steps.append(docstring := ast.get_docstring(module) or "")
            found = [node for node in module.body if isinstance(node, ast.Import | ast.ImportFrom)]
            imports += [node for node in found if not _module(node).startswith(SHARED)]
            for node in [*module.body[: bool(docstring)], *found]:
                for number in range(node.lineno, (node.end_lineno or 0) + 1):
                    del lines[number]
            bodies.append("\n".join(lines.values()).strip())
        roots = {_module(node).partition(".")[0] for node in imports} - sys.stdlib_module_names
        code = "\n\n\n".join([_merged(imports), *bodies]) + "\n"
        return cls("\n\n".join(steps), code, sorted(PACKAGES.get(root, root) for root in roots))

    def markdown(self) -> str:
        """The section of a model card."""
        return (
            f"### From a file to a result\n\n"
            f"```sh\npip install {' '.join(self.packages)}\npython predict.py FILE...\n```\n\n"
            f"{self.steps}\n\n```python\n{self.code}```\n"
        )


def _module(node: ast.Import | ast.ImportFrom) -> str:
    return getattr(node, "module", None) or node.names[0].name


def _merged(imports: list[ast.Import | ast.ImportFrom]) -> str:
    """The imports, with one line for each module."""
    names: dict[str, set[str]] = defaultdict(set)
    for node in imports:
        if isinstance(node, ast.ImportFrom):
            names[_module(node)].update(map(ast.unparse, node.names))
    whole = {ast.unparse(node) for node in imports if isinstance(node, ast.Import)}
    parts = [f"from {module} import {', '.join(sorted(each))}" for module, each in names.items()]
    return "\n".join(sorted(whole) + sorted(parts))


def _sources(path: Path) -> dict[Path, str]:
    """The text of a file, after that of each shared part that it needs."""
    text = path.read_text("utf-8")
    found: dict[Path, str] = {}
    for node in reversed(ast.parse(text).body):
        if isinstance(node, ast.ImportFrom) and (name := node.module or "").startswith(SHARED):
            found |= _sources(Path(__file__).parent / "standalone" / f"{name[len(SHARED) :]}.py")
    return found | {path: text}
