"""Where an outside detector's code is, and a digest of it, so that a change to it changes its units' keys."""

import ast
import hashlib
import importlib.util
import sys
from collections.abc import Iterator
from functools import cache
from importlib.metadata import packages_distributions, version
from pathlib import Path

from occ.errors import OccError
from occ.files import ObjectPath, atomic_file, home, name_in, place
from occ.seeds import digest

_distributions = cache(packages_distributions)


def _source_file(module: str) -> Path | None:
    """Found without importing, since an import may be slow or optional."""
    top, *inner = module.split(".")
    if top == "__main__" or not top or (spec := importlib.util.find_spec(top)) is None:
        return None
    places = [Path(folder, *inner) for folder in spec.submodule_search_locations or ()]
    files = [file for place in places for file in (place / "__init__.py", place.with_suffix(".py"))]
    return next((file for file in files or [Path(spec.origin or "")] if file.suffix == ".py" and file.is_file()), None)


@cache
def _fetched(folder: ObjectPath) -> Path:
    """A copy of its Python files, named by their content."""
    files = {name_in(folder, file): file.read_bytes() for file in folder.rglob("*.py") if file.is_file()}
    copy = home("code", digest({name: hashlib.sha256(content).hexdigest() for name, content in files.items()}))
    for name, content in files.items():
        if not (copy / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            with atomic_file(copy / name) as file:
                file.write(content)
    return copy


def search_also(folder: str, source: str) -> None:
    """Lets `source` be imported from the folder. It is searched last, so that a user's file cannot break a library."""
    if isinstance(address := place(folder), ObjectPath):
        folder = str(_fetched(address))
    if folder not in sys.path:
        sys.path.append(folder)
    importlib.invalidate_caches()
    module = source.partition(":")[0].partition(".")[0]
    own = Path(folder, f"{module}.py")
    if own.is_file() and ((found := _source_file(module)) is None or not found.samefile(own)):
        raise OccError(f"{own} cannot be imported, since another module is called {module}. Rename the file.")


def _imports(module: str, file: Path) -> Iterator[str]:
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= package.count(".") + bool(package):
            parent = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (parent, *(f"{parent}.{alias.name}" for alias in node.names))


def code_digest(*modules: str) -> str:
    """Covers the source of the modules' own packages and of uninstalled code, as far as imports lead.

    Any other library that they import counts by its version. occ's own detectors count by their `revision`.
    """
    own = {module.partition(".")[0] for module in modules} - {"occ"}
    facts, seen, waiting = {}, set(), list(modules)
    while waiting:
        module = waiting.pop()
        top = module.partition(".")[0]
        if module in seen or top in sys.stdlib_module_names or (top == "occ" and module not in modules):
            continue
        seen.add(module)
        file = _source_file(module)
        is_installed = file is None or bool({"site-packages", "dist-packages"} & set(file.parts))
        if is_installed and top not in facts:
            facts[top] = " ".join(map(version, sorted(set(_distributions().get(top, ())))))
        if file and (top in own or top == "occ" or not is_installed):
            facts[f"{module}.py"] = hashlib.sha256(file.read_bytes()).hexdigest()
            waiting += _imports(module, file)
    return digest(facts)
