"""Get the answers to a project's questions, and keep them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar

from oxide_lsp.compile.cargo import build_scripts, metadata
from oxide_lsp.compile.cargo.command import run_cargo
from oxide_lsp.compile.memo import Memo
from oxide_lsp.compile.toolchain import Toolchain, Toolchains
from oxide_lsp.errors import ToolError
from oxide_lsp.workspace import cache
from oxide_lsp.workspace.cargo import MANIFEST
from oxide_lsp.workspace.project import Project
from oxide_lsp.workspace.questions import Answers, FeatureQuestion, MetadataQuestion, Question

_MAX_ANSWERS = 256

Key = TypeVar("Key")
Value = TypeVar("Value")


class Inquiry:
    """It runs what a project names, so the project must be trusted."""

    def __init__(self, toolchains: Toolchains) -> None:
        self.answers = Answers()
        self._toolchains = toolchains
        # A question outlives the edit that raised it.
        self._asking = Memo[None](_MAX_ANSWERS, survives_cancel=True)

    async def close(self) -> None:
        await self._asking.close()

    async def ask(self, project: Project, questions: Iterable[Question]) -> bool:
        """Adds to `answers`. Tells whether it could, which takes a Rust toolchain."""
        try:
            toolchain = await self._toolchains.of(project)
        except ToolError:
            return False  # compiling will say so
        for question in questions:
            await self._asking.get(question, partial(self._answer, toolchain, project, question))
            self._asking.forget(question)
        return True

    async def fetch(self, project: Project) -> None:
        """`cargo fetch`. What failed for want of it is asked again."""
        if project.package is None:
            raise ToolError("this file is in no Cargo package, so there is nothing to fetch")
        toolchain = await self._toolchains.of(project)
        try:
            await run_cargo(
                toolchain,
                ["fetch", f"--manifest-path={project.folder / MANIFEST}"],
                cwd=project.folder,
                target_folder=cache.entry("libraries", "questions"),
                timeout=project.settings.compile.build_timeout,
            )
        except ToolError as error:
            raise ToolError(f"`cargo fetch` failed: {error}") from None
        finally:
            succeeded = {question: outcome for question, outcome in self.answers.scripts.items() if not outcome.failure}
            self.answers = Answers(scripts=succeeded)

    async def _answer(self, toolchain: Toolchain, project: Project, question: Question) -> None:
        if isinstance(question, MetadataQuestion):
            reading = await metadata.ask_metadata(toolchain, question)
            self.answers = replace(self.answers, metadata=_with(self.answers.metadata, question, reading))
        elif isinstance(question, FeatureQuestion):
            features = await metadata.ask_features(toolchain, question)
            self.answers = replace(self.answers, features=_with(self.answers.features, question, features))
        else:
            timeout = project.settings.compile.build_timeout
            outcome = await build_scripts.run(toolchain, question, project.patches, timeout)
            self.answers = replace(self.answers, scripts=_with(self.answers.scripts, question, outcome))


def _with(table: Mapping[Key, Value], key: Key, value: Value) -> dict[Key, Value]:
    """The oldest entry makes way."""
    entries = [entry for entry in table.items() if entry[0] != key]
    return dict([*entries[-_MAX_ANSWERS:], (key, value)])
