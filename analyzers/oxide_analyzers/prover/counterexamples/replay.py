"""Make a real launch of the solver's model, and see whether the emulator finds the fault in it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from oxide_analyzers import emulator
from oxide_analyzers.diagnostics import Dim3, Thread
from oxide_analyzers.emulator.findings import DataRace, RuntimeFinding
from oxide_analyzers.prover.counterexamples.confirmation import FaultConfirmation
from oxide_analyzers.prover.counterexamples.fills import BufferFill, filled_buffer
from oxide_analyzers.prover.counterexamples.findings import OverlappingCopy
from oxide_analyzers.prover.counterexamples.witness_data import data_read_by
from oxide_analyzers.prover.giving_up import ProofDeadline
from oxide_analyzers.prover.overflow.wraparounds import wraparounds_in
from oxide_analyzers.prover.problem import PointerInput, ScalarInput, ScalarKind
from oxide_analyzers.prover.properties.queries import FaultCase, FaultQuery
from oxide_analyzers.prover.smt.expressions import ApplicationExpr, Expr, Ticket, subexpressions
from oxide_analyzers.prover.smt.solver import SolverModel
from oxide_analyzers.prover.smt.substitution import VariableSubstitution
from oxide_analyzers.prover.symbolic.events import SymbolicAccess
from oxide_analyzers.prover.symbolic.execution import SymbolicExecution
from oxide_analyzers.prover.symbolic.launch import SymbolicLaunch
from oxide_analyzers.prover.symbolic.memory import LoadLabel
from oxide_analyzers.prover.verdicts import BufferElement, Counterexample, Wraparound
from oxide_analyzers.ptx.datatypes import Array

MAX_BUFFER_BYTES = 2**26
MAX_PLAUSIBLE_LENGTH = 2**31
"""Of a slice whose length is known only at run time. No fault is shown with a longer one."""
_MAX_JUMPS = 3000
# For what the model says nothing of:
_DEFAULT_SHARED_BYTES = 48 * 1024
_DEFAULT_FLOAT = 1.5
_DEFAULT_INTEGER = 2
_DEFAULT_LENGTH = 2**14
# A raw pointer's buffer has this much room beyond the fault, so that other threads stay inside it.
_SPARE_BYTES = 2**12
_SPARE_BYTES_PER_THREAD = 16
_THREADS_IN_SHORTENED_BUFFER = 2**14


@dataclass(frozen=True, slots=True)
class _ModelledLoad:
    """Bytes that a buffer must hold, for the threads to do what the model says."""

    expr: Expr
    buffer: str
    offset: int
    data: bytes


class ModelReplay:
    def __init__(self, execution: SymbolicExecution, query: FaultQuery, case: FaultCase, model: SolverModel) -> None:
        launch = execution.launch
        self._execution = execution
        self._launch = launch
        self._query = query
        self._case = case
        self._model = model
        self._in_formula = set(model.exprs)
        self._grid = self._coordinates(launch.grid)
        self._block = self._coordinates(launch.block)
        self._shared_bytes = (
            _DEFAULT_SHARED_BYTES if launch.shared_bytes is None else model.value_of(launch.shared_bytes)
        )
        self._pointers, self._scalar_inputs = _pointers_and_scalars(launch)
        self._scalars = {name: self._scalar_value(scalar) for name, scalar in self._scalar_inputs.items()}
        self._buffer_sizes = {name: self._buffer_size(pointer) for name, pointer in self._pointers.items()}
        self._shortened_buffers = self._shorten_large_buffers()

    def counterexample(self, deadline: ProofDeadline) -> Counterexample | None:
        """The model fixes only a few elements of the buffers, so several fills are tried for the rest."""
        if max(self._buffer_sizes.values(), default=0) > MAX_BUFFER_BYTES:
            return None
        loads = list(self._modelled_loads())
        thread = Thread(self._coordinates(self._launch.block_ids), self._coordinates(self._launch.thread_ids))
        confirmation = FaultConfirmation(
            self._case, self._model, thread, self._shortened_buffers, self._deciding_buffers()
        )
        needs_one_fill = not self._pointers or self._case.kind.is_hunch
        for fill in [BufferFill.AS_IN_A_RUN] if needs_one_fill else BufferFill:
            deadline.check()
            buffers = self._buffers(fill, loads)
            try:
                finding = confirmation.finding_in(self._emulated_launch(buffers))
            except emulator.CannotEmulateError:
                return None
            if finding:
                return self._described(finding, buffers, loads)
        return None

    # From the model to a launch

    def _coordinates(self, exprs: Sequence[Expr]) -> Dim3:
        x, y, z = map(self._model.value_of, exprs)
        return x, y, z

    def _scalar_value(self, scalar: ScalarInput) -> int:
        value = self._launch.parameters.values[scalar.name]
        if value in self._in_formula or value.constant is not None:
            return self._model.value_of(value)
        if scalar.kind is ScalarKind.FLOAT:
            return int(np.array(_DEFAULT_FLOAT, f"f{scalar.size}").view(f"u{scalar.size}"))
        return value.range.nearest_to(_DEFAULT_LENGTH if scalar.kind is ScalarKind.SLICE_LENGTH else _DEFAULT_INTEGER)

    def _buffer_size(self, pointer: PointerInput) -> int:
        if pointer.length:
            return self._scalars[pointer.length] * pointer.element_size
        return self._size_around_fault(pointer, math.prod(self._grid + self._block))

    def _shorten_large_buffers(self) -> dict[str, int]:
        """A buffer that is too large to emulate keeps only its start. Returns the true size of each."""
        true_sizes = {}
        for name, pointer in self._pointers.items():
            if pointer.length is None:
                continue
            is_constant = self._launch.parameters.values[pointer.length].constant is not None
            is_plausible = is_constant or self._scalars[pointer.length] <= MAX_PLAUSIBLE_LENGTH
            if is_plausible and self._buffer_sizes[name] > MAX_BUFFER_BYTES:
                true_sizes[name] = self._buffer_sizes[name]
                self._buffer_sizes[name] = self._size_around_fault(pointer, _THREADS_IN_SHORTENED_BUFFER)
        return true_sizes

    def _size_around_fault(self, pointer: PointerInput, thread_count: int) -> int:
        access = self._case.access
        faulty_offset = max(0, self._model.value_of(access.offset)) if access else 0
        spare_bytes = _SPARE_BYTES + _SPARE_BYTES_PER_THREAD * thread_count
        size = min(2 * faulty_offset + spare_bytes, MAX_BUFFER_BYTES)
        return size - size % pointer.element_size

    def _modelled_loads(self) -> Iterator[_ModelledLoad]:
        for expr in self._model.exprs:
            if not isinstance(expr, ApplicationExpr):
                continue
            match expr.function.label:
                case LoadLabel(region_name=str(buffer), size=size) if buffer in self._buffer_sizes:
                    offset = self._model.value_of(expr.children[0])
                    if 0 <= offset <= self._buffer_sizes[buffer] - size:
                        yield _ModelledLoad(expr, buffer, offset, self._model.value_of(expr).to_bytes(size, "little"))

    def _deciding_buffers(self) -> set[str]:
        names = set()
        for expr in subexpressions(self._query.context, self._case.condition):
            match expr.function.label if isinstance(expr, ApplicationExpr) else None:
                case LoadLabel(region_name=str(name)) | Ticket(counter_name=str(name)):
                    names.add(name)
        return (names & self._pointers.keys()) - self._shortened_buffers.keys()

    def _buffers(self, fill: BufferFill, loads: Sequence[_ModelledLoad]) -> dict[str, Array]:
        buffers = {}
        for name, pointer in self._pointers.items():
            buffers[name] = filled_buffer(fill, pointer.element_type, self._buffer_sizes[name])
        for load in loads:
            buffers[load.buffer][load.offset : load.offset + len(load.data)] = np.frombuffer(load.data, np.uint8)
        return buffers

    def _emulated_launch(self, buffers: Mapping[str, Array]) -> emulator.EmulatedLaunch:
        launch = self._launch
        width, height, _ = self._grid
        block_numbers = set()
        for x, y, z in map(self._coordinates, self._query.block_ids):
            block_numbers.add(x + width * (y + height * z))
        return emulator.EmulatedLaunch(
            launch.module,
            launch.entry.name,
            self._grid,
            self._block,
            [self._argument(parameter, buffers) for parameter in range(len(launch.entry.parameters))],
            self._shared_bytes,
            max_jumps=_MAX_JUMPS,
            only_blocks=sorted(block_numbers),
            shared_lengths=dict(launch.interface.shared_lengths),
        )

    def _argument(self, parameter: int, buffers: Mapping[str, Array]) -> emulator.ParameterBytes:
        parameters = self._launch.parameters
        data = bytearray(self._launch.entry.parameters[parameter].size)
        pointers = []
        for kernel_input in parameters.inputs_in(parameter):
            name, offset, size = kernel_input.name, kernel_input.offset, kernel_input.size
            if name in self._pointers:
                element_size = self._pointers[name].element_size if parameters.is_typed else None
                name = self._pointers[name].same_as or name
                pointers.append((offset, emulator.GlobalBuffer(name, buffers[name], element_size)))
            else:
                data[offset : offset + size] = (self._scalars[name] % 256**size).to_bytes(size, "little")
        return emulator.ParameterBytes(bytes(data), tuple(pointers))

    # From the emulator's findings to a counterexample

    def _wraparound(self) -> Wraparound | None:
        """The first overflow that the model has in the index of either thread."""
        if overflow := self._case.overflow:
            expressions = dict(self._launch.interface.arithmetic)[overflow.instruction.line]
            return Wraparound(expressions, overflow.bits, None, overflow.true_value)
        threads = [(self._case.access, VariableSubstitution({})), (self._case.other_access, self._query.in_second)]
        for access, in_thread in threads:
            if not isinstance(access, SymbolicAccess) or in_thread is None:
                continue
            for possible in wraparounds_in(self._execution, access):
                if self._model.holds(in_thread(possible.condition)):
                    true_value = self._model.value_of(in_thread(possible.true_value))
                    return Wraparound(possible.expressions, possible.type.bits, possible.type.is_signed, true_value)
        return None

    def _described(
        self, finding: RuntimeFinding, buffers: Mapping[str, Array], loads: Sequence[_ModelledLoad]
    ) -> Counterexample:
        relevant_scalars = {}
        for name, scalar in self._scalar_inputs.items():
            if scalar.kind is not ScalarKind.FLOAT and self._launch.parameters.values[name] in self._in_formula:
                relevant_scalars[name] = self._scalars[name]
        # What only the stored values depend on is left out.
        in_fault_condition = set(subexpressions(self._query.context, self._case.condition))
        relevant_data = {}
        for load in loads:
            if load.expr in in_fault_condition:
                element = BufferElement(load.buffer, load.offset // self._pointers[load.buffer].element_size)
                relevant_data[element] = int.from_bytes(load.data, "little")
        if sizes := {name: self._pointers[name].element_size for name, _ in relevant_data}:
            launch = self._emulated_launch(buffers)
            relevant_data = data_read_by(finding.threads, launch, buffers, sizes) or relevant_data
        whole_buffers = [name for name in buffers if name not in self._shortened_buffers]
        wraparound = self._wraparound()
        if wraparound and isinstance(finding, OverlappingCopy):  # an overflow is never the overlap that was meant
            finding = DataRace(**vars(finding))
        return Counterexample(
            grid=self._grid,
            block=self._block,
            shared_bytes=self._shared_bytes,
            scalars=self._scalars,
            buffers={name: buffers[name].tobytes() for name in whole_buffers},
            relevant_scalars=relevant_scalars,
            relevant_data=relevant_data,
            finding=finding,
            wraparound=wraparound,
        )


def _pointers_and_scalars(launch: SymbolicLaunch) -> tuple[dict[str, PointerInput], dict[str, ScalarInput]]:
    """The inputs by name. One of untyped PTX is a pointer if the kernel has used it as one."""
    pointers = {}
    scalars = {}
    for name, kernel_input in launch.parameters.inputs.items():
        if isinstance(kernel_input, PointerInput):
            pointers[name] = kernel_input
        elif launch.parameters.values[name] in launch.regions:
            pointers[name] = PointerInput(name, kernel_input.parameter, kernel_input.offset)
        else:
            scalars[name] = kernel_input
    return pointers, scalars
