"""Compile a kernel with other values for its constants and generic parameters. The user's files stay as they are."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from oxide_analyzers.diagnostics import Severity
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.values import Value
from oxide_analyzers.model.dialect import SourceDetail
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.syntax import cpp, nodes
from oxide_lsp.compile.embedded import units
from oxide_lsp.compile.result import Entry
from oxide_lsp.engine import instances
from oxide_lsp.engine.preparing import Preparer
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import packing
from oxide_lsp.proving import special_registers
from oxide_lsp.tuning import constants, tiles
from oxide_lsp.tuning.geometry import GeometryFinder
from oxide_lsp.tuning.sweep import BLOCK, Choice

_MAX_LISTED_NAMES = 20


@dataclass(frozen=True, slots=True)
class TunedKernel:
    """A kernel of a snapshot. `name` picks an instance, if it is generic."""

    snapshot: Snapshot
    path: str
    name: str | None
    title: str | None = None
    """What the table calls it, where its name would not tell it from another."""

    def beside(self, name: str) -> "TunedKernel":
        """Another kernel or instance of the same project. Raises `ToolError` if there is none of that name."""
        canonical_name = self.snapshot.canonical_name(self.path, name)
        self.snapshot.kernel(self.path, canonical_name)
        return TunedKernel(self.snapshot, self.path, canonical_name, title=name)


@dataclass(frozen=True, slots=True)
class CompiledVariant:
    snapshot: Snapshot
    kernel: Kernel
    name: str
    """That of its instance."""
    entry: Entry
    """With the fields inside each parameter."""
    preparer: Preparer
    finder: GeometryFinder
    definitions: Mapping[str, str]
    """The text of each constant's and each generic parameter's value."""

    @property
    def reads_block_extents(self) -> bool:
        return any(register.name == "%ntid" for register in special_registers.read_by(self.entry.ptx))


class KernelVariants:
    """The variants of one kernel. They are all previews, since a project's own toolchain builds only saved files."""

    def __init__(self, service: Service, tuned: TunedKernel, fixed: Choice, arch: str | None) -> None:
        """`service` is one of its own, which will hold the edited texts. `fixed` has values for all variants."""
        self._service = service
        self._tuned = tuned
        self._fixed = fixed
        self._arch = arch
        snapshot = tuned.snapshot
        self.kernel = snapshot.kernel(tuned.path, tuned.name)
        self.label = tuned.name or snapshot.label(self.kernel)
        self._constants = constants.definitions_in(snapshot.project, snapshot.home_of(self.kernel))
        self._generics = self._generic_arguments(snapshot)

    @property
    def values_as_written(self) -> dict[str, str]:
        """Of what the kernel reaches, in the order of the text. A constant that is a formula has that as its value."""
        code = b" ".join([*self._own_code(), *(text.encode() for text in self._generics.values())])
        reached = constants.reached_from(code, self._constants)
        definitions = self.definitions({})
        return {name: definitions[name] for name in (*(each.name for each in reached), *self._generics)}

    def _own_code(self) -> list[bytes]:
        """The kernel's text. In Rust, also those of the functions that it calls."""
        snapshot = self._tuned.snapshot
        unit = snapshot.project.cuda.get(snapshot.home_of(self.kernel))
        if unit is None:
            return list(snapshot.analysis.traces[self.kernel.key].bodies.values())
        sources = unit.question.sources.values()
        texts = [text for source in sources for text in cpp.definitions_of(source, self.kernel.name)]
        return [text.source.data[text.name_start : text.end] for text in texts]

    def definitions(self, choice: Choice) -> dict[str, str]:
        """The text of every name's value in a variant. Of several constants of one name, the nearest counts."""
        name_span = self.kernel.name_span

        def distance(constant: constants.ConstantDefinition) -> tuple[bool, int]:
            return constant.source.path != name_span.path, abs(constant.start - name_span.start)

        texts = {constant.name: constant.value for constant in sorted(self._constants, key=distance, reverse=True)}
        texts |= self._constant_values(choice)
        for parameter, argument in self._generics.items():
            texts[parameter] = texts.get(_last_segment(argument), argument.strip("{ }"))
        return texts | {name: value for name, value in {**self._fixed, **choice}.items() if name != BLOCK}

    def require_names(self, names: list[str]) -> None:
        known = [*self._generics, *dict.fromkeys(constant.name for constant in self._constants)]
        for name in names:
            if name != BLOCK and name not in known:
                listed = ", ".join([*known[:_MAX_LISTED_NAMES], BLOCK])
                raise ToolError(f"`{name}` is no constant or generic parameter of `{self.label}`; there is: {listed}")

    async def compiled(self, choice: Choice) -> CompiledVariant:
        """Raises `ToolError` with the compiler's reason."""
        snapshot = await self._with_constants(self._constant_values(choice))
        kernel = next((other for other in snapshot.analysis.kernels if other.key == self.kernel.key), None)
        if kernel is None:
            raise ToolError("with these values the file no longer has this kernel")
        name = self._instance_name(snapshot, choice)
        snapshot = await self._service.compiled(snapshot.asking_for(self._tuned.path, name), self._arch, only=kernel)
        kernel = snapshot.kernel(self._tuned.path, name)
        preparer = Preparer(self._service.tools, snapshot, kernel, name)
        try:
            preview, *_ = await preparer.entries()
        except ToolError as error:
            raise ToolError(_first_error(snapshot) or str(error)) from None
        if preview.resources is None and (rejection := _first_error(snapshot)):  # that of ptxas
            raise ToolError(rejection)

        definitions = self.definitions(choice)
        analysis = snapshot.analysis
        if self._generics:
            analysis = analysis.for_instance(kernel, [definitions[parameter] for parameter in self._generics])
        trace = analysis.traces[kernel.key]
        if kernel.source_detail is SourceDetail.WHOLE_BODY:
            tiling = tiles.of_trace(trace)
        else:
            tiling = tiles.of_ptx(packing.entry_of(preview.ptx, preview.signature.entry))
        finder = GeometryFinder(trace, tiling, preparer.launches(preview))
        return CompiledVariant(snapshot, kernel, name, await preparer.typed(preview), preparer, finder, definitions)

    # Constants

    def _constant_values(self, choice: Choice) -> dict[str, str]:
        """A generic parameter that the host gives a constant changes by that constant, so the host's launch follows."""
        values = {**self._fixed, **choice}
        for parameter, argument in self._generics.items():
            if parameter in values and self._is_constant(argument):
                values[_last_segment(argument)] = values[parameter]
        return {name: value for name, value in values.items() if self._is_constant(name)}

    def _is_constant(self, path: str) -> bool:
        return any(constant.name == _last_segment(path) for constant in self._constants)

    async def _with_constants(self, values: Mapping[str, str]) -> Snapshot:
        original = self._tuned.snapshot
        open_files = {**original.context.open_files, **constants.with_values(self._constants, values)}
        snapshot = await self._service.analyse(original.path, replace(original.context, open_files=open_files))
        if snapshot is None:
            raise ToolError("with these values the file has no kernels")
        return await self._service.as_tools_read_it(snapshot)

    # Generic parameters

    def _generic_arguments(self, snapshot: Snapshot) -> dict[str, str]:
        """Those of the instance that is tuned, by the names of the parameters. Empty if they are not known."""
        parameters = [nodes.declared_name(parameter) for parameter in nodes.generic_parameters(self.kernel.item.node)]
        _, spelled = instances.split(self._tuned.name or "")
        if spelled is not None:
            return dict(zip(parameters, spelled, strict=False))
        wanted = instances.entry_name(self.kernel, self._tuned.name)
        launches = snapshot.analysis.launches.get(self.kernel.key, [])
        for launch, entry in units.entry_names(self.kernel, launches).items():
            if launch.instance is not None and wanted in (None, entry):
                arguments = dict(zip(parameters, launch.instance.generics, strict=False))
                for parameter, value in zip(parameters, launch.generics, strict=False):
                    arguments[parameter] = self._outside_the_host(arguments[parameter], value)
                return arguments
        return {}

    def _outside_the_host(self, argument: str, value: Value) -> str:
        """A number in the place of the host's expression for it, whose names the kernel's own scope may lack."""
        if self._is_constant(argument) or argument in ("true", "false"):
            return argument
        return str(value.value) if isinstance(value, Term) and value.value is not None else argument

    def _instance_name(self, snapshot: Snapshot, choice: Choice) -> str:
        """That of the host's instance if this is one, so that it has the host's launches."""
        if not self._generics:
            entries = self._tuned.snapshot.full_names(self.kernel)
            # The symbol of a C++ template's only instance may change with a constant.
            return self.label if len(entries) > 1 else snapshot.label(self.kernel)
        values = {**self._fixed, **choice}
        _, spelled = instances.split(self.label)
        changed = [name for name, text in self._generics.items() if values.get(name, text) != text]
        if spelled is None and all(self._is_constant(self._generics[name]) for name in changed):
            return self.label
        definitions = self.definitions(choice)
        arguments = tuple(_as_generic_argument(definitions[parameter]) for parameter in self._generics)
        return instances.spelled(snapshot.label(self.kernel), arguments)


def _last_segment(path: str) -> str:
    return path.strip("{ }").rpartition("::")[2]


def _as_generic_argument(text: str) -> str:
    is_expression = any(operator in text for operator in "+*%")
    return f"{{ {text} }}" if is_expression else text


def _first_error(snapshot: Snapshot) -> str | None:
    errors = (each.message for each in snapshot.compiler_diagnostics if each.severity is Severity.ERROR)
    return next((message.partition("\n")[0] for message in errors), None)
