"""Reads a file, its imports and the dialects that it uses into a `World`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Protocol

from thorin.ir.nodes import Def, Hole, Meaning
from thorin.ir.rewrite import Rewriter
from thorin.ir.source import Limits, Note, Source, Span, ThorinError
from thorin.ir.walk import nodes
from thorin.ir.world import World
from thorin.syntax import ast, files, hints, literals
from thorin.syntax.edition import GONE, Edition
from thorin.syntax.editions import NATIVE, SUFFIXES, candidates, edition
from thorin.syntax.printer.program import MIM_FOLDS
from thorin.syntax.scopes import Scopes


class DialectSource(Protocol):
    plain_names: tuple[str, ...]

    def source(self) -> Source:
        """Its declarations. Raises `ThorinError` if it can be imported but not used."""

    def meaning(self, axiom: str) -> Meaning | None: ...


class Loader(Protocol):
    """Finds dialects. The one named `implicit` is searched for every `%` name that is otherwise unknown."""

    implicit: str

    def exists(self, name: str) -> bool: ...

    def layers(self, name: str) -> Sequence[DialectSource]:
        """The dialects of a name. Those that come later hide the declarations of the others."""

    def names(self) -> list[str]: ...


class Reader:
    """Fills one `World`. A dialect loads when one of its names is first used, imported or not."""

    def __init__(self, world: World, loader: Loader, search_path: Sequence[Path] = ()) -> None:
        self.world = world
        self.loader = loader
        self.search_path = search_path
        self.imported: dict[Path, bool] = {}  # False while the file is still being read
        self.constants = literals.constants(world)
        self.scopes = Scopes()
        self._dialects: set[str] = set()  # those that are loaded
        self._in_sight = [loader.implicit]  # those whose plain names a file may use
        self._respelled: dict[str, Def] = {}
        self._left_holes = False
        world.load_annex = self._annex

    def read(self, source: Source, path: Path | None = None, edition: str | None = None) -> None:
        """Read a whole program. Without an edition, the suffix and the words of each file tell it."""
        if path:
            self.imported[path.resolve()] = False
        self._file(source, path, edition)
        if self._left_holes:
            _FillHoles(self.world).run()
        for name, lam in self.world.exports.items():
            if free := self.world.free.of(lam).to_list():
                binder = free[0].lam
                note = Note("it uses a parameter of this function", binder.span if binder else None)
                raise ThorinError(f"`{name}` is exported, so it cannot have free variables", lam.span, note)

    def expression(self, text: str) -> Def:
        """An expression in the native syntax, which sees only the dialects."""
        source, scopes = Source("<built-in>", f".let it = {text};", builtin=True), Scopes()
        here = self.world.here
        self._elaborate(source, _parse_builtin(source), NATIVE, scopes)
        self.world.here = here
        return scopes.visible["it"].value

    # Files

    def _file(self, source: Source, path: Path | None, edition: str | None) -> None:
        editions = [edition] if edition else candidates(source, self.world.limits)
        if len(editions) == 1:
            return self._file_as(editions[0], source, path)
        errors = []
        for candidate in editions:
            restore = self._save()
            try:
                return self._file_as(candidate, source, path)
            except ThorinError as error:
                errors.append(error)
                restore()
        raise errors[0]  # that of the likeliest edition

    def _save(self) -> Callable[[], None]:
        """A way back to this point, for a file that may have to be read again in another edition."""
        scopes, imported, restore_world = self.scopes.copy(), dict(self.imported), self.world.checkpoint()

        def restore() -> None:
            self.scopes.assign(scopes)
            self.imported = imported
            restore_world()

        return restore

    def _file_as(self, name: str, source: Source, path: Path | None) -> None:
        chosen = edition(name)
        try:
            module = chosen.parse(source, self.world.limits)
            for always in chosen.always_imported:
                self._bring_into_sight(always)
            for token in module.imports:
                self._import(token.text, name, path, Span(source, token.start, token.end))
            self.world.show = partial(chosen.show, self.world)  # the main file is read last, so its spelling stays
            self._elaborate(source, module, chosen, self.scopes)
        except ThorinError as error:
            raise chosen.reword(error, source) from None
        ast.dismantle(module)

    def _elaborate(self, source: Source, module: ast.Module, edition: Edition, scopes: Scopes,
                   meaning: Callable[[str], Meaning | None] = lambda _: None) -> None:  # fmt: skip
        library = partial(self._lookup, edition)
        elaborator = edition.elaborator(self.world, source, scopes, library, self.constants, meaning)
        for decl in module.decls:
            elaborator.decl(decl)
        self._left_holes |= elaborator.left_holes

    def _import(self, name: str, edition_name: str, importer: Path | None, span: Span) -> None:
        chosen, file = edition(edition_name), name if Path(name).suffix else name + SUFFIXES[edition_name]
        if name in chosen.ignored_imports:
            return
        folders = [importer.parent if importer else Path(), *self.search_path]
        path = next((folder / file for folder in folders if files.exists(folder / file)), None)
        is_ours = name in chosen.files_first and path and self.imported.get(path.resolve(), True)
        if not is_ours and (name == MIM_FOLDS or self.loader.exists(name)):
            self._bring_into_sight(name)
            return
        if path is None:
            similar = hints.did_you_mean(name, self.loader.names())
            searched = Note(f"looked for {file} in {', '.join(map(str, folders))}; add folders with -I")
            raise ThorinError(f"no dialect or file is named `{name}`", span, *similar, searched)
        key = path.resolve()
        if key not in self.imported:
            self.imported[key] = False
            self._file(files.load(path, self.world.limits, span), path, None)
            self.imported[key] = True
        elif not self.imported[key]:
            raise ThorinError(f"importing `{name}` closes a cycle", span)

    # Dialects

    def _bring_into_sight(self, dialect: str) -> None:
        if dialect == MIM_FOLDS and not self.loader.exists(dialect):
            self.world.folds_sizes = True
        else:
            self._in_sight.append(dialect)

    def _lookup(self, edition: Edition, name: str) -> Def | None:
        spelling = edition.respell(name) if name.startswith("%") else None
        if spelling is None:
            found = self._native(name)
            if found is None:
                self._misspelled(name)
            return found
        if spelling == GONE:
            return None
        if spelling not in self._respelled:
            here = self.world.here
            try:
                self._respelled[spelling] = self.expression(spelling)
            except ThorinError:  # an unknown subtag
                self.world.here = here
                return None
        return self._respelled[spelling]

    def _misspelled(self, name: str) -> None:
        """Load the dialect that `name` may have meant, so that the diagnostic can suggest one of its names."""
        dialect = name[1:].partition(".")[0]
        if name.startswith("%") and not self.loader.exists(dialect):
            with suppress(ThorinError):
                self._load(hints.closest(dialect, self.loader.names()) or "")

    def _native(self, name: str) -> Def | None:
        if name.startswith("%"):
            homes = [name[1:].partition(".")[0], self.loader.implicit]
        else:
            homes = [home for home in self._in_sight if name in self.loader.layers(home)[-1].plain_names]
        for dialect in homes:
            if name not in self.world.annexes:
                self._load(dialect)
        return self.world.annexes.get(name)

    def _annex(self, name: str) -> Def:
        found = self._native(name)
        if found is None:
            raise self.world.error(f"unknown name `{name}`")
        return found

    def _load(self, name: str) -> None:
        if name in self._dialects or not self.loader.exists(name):
            return
        here = self.world.here
        try:
            sources = [(dialect, dialect.source()) for dialect in self.loader.layers(name)]
        except ThorinError as error:
            error.span = error.span or here
            raise
        self._dialects.add(name)
        for dialect, source in sources:
            scopes = Scopes()
            self._elaborate(source, _parse_builtin(source), NATIVE, scopes, dialect.meaning)
            for text, binding in scopes.visible.items():
                if text.startswith("%") or text in dialect.plain_names:
                    self.world.annexes[text] = binding.value
        self.world.here = here


_trees: dict[str, ast.Module] = {}


def _parse_builtin(source: Source) -> ast.Module:
    """Every program reads the same dialects, so a process parses each of them once."""
    if source.text not in _trees:
        _trees[source.text] = NATIVE.parse(source, Limits())
    return _trees[source.text]


class _FillHoles(Rewriter):
    """Builds the program again with the solutions in place of its holes, so that everything is normalized."""

    def run(self) -> None:
        world = self.world
        # A hole in dead code is no error, but such a function cannot be kept.
        unsolved = any(isinstance(node, Hole) and not node.ops for node in nodes(world.reading.declared))
        declared = [] if unsolved else [self.rewrite(lam) for lam in world.reading.declared]
        super().run()
        world.reading.declared[:] = declared

    def visit(self, old: Def) -> Def:
        if isinstance(old, Hole) and not old.ops:
            raise ThorinError("cannot infer this type or implicit argument; write it out", old.span)
        return super().visit(old)
