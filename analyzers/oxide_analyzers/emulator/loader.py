"""Lay a launch's buffers, parameters and variables out in memory, as a driver would."""

from collections.abc import Iterator

import numpy as np

from oxide_analyzers.emulator import shared_layout
from oxide_analyzers.emulator.address_space import AddressSpace, MemoryRegion
from oxide_analyzers.emulator.errors import CannotEmulateError
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.emulator.launch import EmulatedLaunch, TensorMapArgument
from oxide_analyzers.emulator.mbarriers import MbarrierTable
from oxide_analyzers.emulator.special_registers import BLOCK_WORKSPACE
from oxide_analyzers.ptx.architecture import MAX_LOCAL_BYTES
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.operands import Immediate, InitialAddress, InitialValue
from oxide_analyzers.ptx.symbols import variable_name
from oxide_analyzers.ptx.syntax import PtxFunction, PtxVariable

# A batch is large enough to keep NumPy busy, and small enough for its arrays to stay in the cache.
_BATCH_THREADS = 2**15
_BATCH_BYTES = 2**23
_GRID_WORKSPACE_BYTES = 16
_BLOCK_WORKSPACE_BYTES = 288


def batches(launch: EmulatedLaunch) -> Iterator[Batch]:
    geometry = launch.geometry
    cluster = geometry.blocks_per_cluster
    if launch.only_blocks is not None and not launch.runs_blocks_together:
        yield from (Batch(geometry, block, cluster) for block in range(0, geometry.block_count, cluster))
        return
    bytes_per_block = launch.shared_bytes
    for variable in launch.module.all_variables:
        if variable.space is StateSpace.SHARED:
            bytes_per_block += variable.size
        elif variable.space is StateSpace.LOCAL:
            bytes_per_block += variable.size * geometry.threads_per_block
    size = max(1, min(_BATCH_THREADS // geometry.threads_per_block, _BATCH_BYTES // max(bytes_per_block, 1)))
    size = max(cluster, size - size % cluster)
    for first in range(0, geometry.block_count, size):
        yield Batch(geometry, first, min(size, geometry.block_count - first))


class Loader:
    def __init__(self, launch: EmulatedLaunch, address_space: AddressSpace) -> None:
        self._launch = launch
        self.address_space = address_space
        self._regions: dict[PtxVariable, MemoryRegion] = {}
        """Of the variables that belong to no one call."""
        self.mbarriers = MbarrierTable()
        self.grid_workspace = address_space.allocate("grid barrier", StateSpace.GLOBAL, _GRID_WORKSPACE_BYTES)
        self.buffers = self._load_buffers()
        self.parameters = self._load_parameters()
        self._load_statics()
        self.block_workspace = 0
        """Its address in shared memory, if the module asks for one."""
        self._has_block_workspace = any(BLOCK_WORKSPACE in each.operands for each in launch.module.instructions)
        self._shared, self._shared_margin = self._plan_shared_memory()

    def start_batch(self, batch: Batch) -> None:
        """Gives the batch's blocks their shared memory."""
        allocate = self.address_space.allocate
        self.address_space.start_batch(batch)
        self.mbarriers = MbarrierTable()
        dynamic = allocate(None, StateSpace.SHARED, self._launch.shared_bytes, margin=self._shared_margin)
        if self._has_block_workspace:
            workspace = allocate("reserved shared memory", StateSpace.SHARED, _BLOCK_WORKSPACE_BYTES, margin=0)
            self.block_workspace = workspace.address
        for variable in self._shared:
            if variable.count == 0:  # every array of unknown length is the dynamic shared memory
                self._regions[variable] = dynamic
                continue
            name = variable_name(variable.name)
            length = self._launch.shared_lengths.get(name)
            element_size = variable.size // length if length else None
            self._regions[variable] = allocate(
                name, StateSpace.SHARED, variable.size, element_size, self._shared_margin
            )

    def _plan_shared_memory(self) -> tuple[list[PtxVariable], int | None]:
        """The variables to allocate, and their margin if room is short. Then other kernels' get none."""
        module = self._launch.module
        variables = self._variables_in(StateSpace.SHARED)
        window = shared_layout.window_size(module, self._launch.geometry.blocks_per_cluster)
        if window is None:
            return variables, None
        used: list[PtxVariable] = []
        for function in shared_layout.reached_functions(module, self._launch.entry):
            used += function.variables.values()
            used += [module.variables[name] for name in shared_layout.names_in(function) & module.variables.keys()]
        variables = [variable for variable in variables if variable in used]
        sizes = [self._launch.shared_bytes, *(variable.size for variable in variables if variable.count)]
        if self._has_block_workspace:
            sizes.append(_BLOCK_WORKSPACE_BYTES)
        return variables, shared_layout.margin(sizes, window)

    def variables_of_call(self, function: PtxFunction, parameters: dict[str, MemoryRegion]) -> dict[str, MemoryRegion]:
        """All that a new call of a function can name. Its local variables are allocated here."""
        regions = self._module_regions() | parameters
        for name, variable in function.variables.items():
            if variable.space in (StateSpace.LOCAL, StateSpace.PARAM):
                if variable.size > MAX_LOCAL_BYTES:
                    raise CannotEmulateError(f"the emulator gives a thread {MAX_LOCAL_BYTES:,} bytes of local memory")
                regions[name] = self.address_space.allocate(_local_name(variable), StateSpace.LOCAL, variable.size)
            else:
                regions[name] = self._regions[variable]
        return regions

    def _module_regions(self) -> dict[str, MemoryRegion]:
        declared = self._launch.module.variables
        return {name: self._regions[variable] for name, variable in declared.items() if variable in self._regions}

    def _variables_in(self, *spaces: StateSpace) -> list[PtxVariable]:
        return [variable for variable in self._launch.module.all_variables if variable.space in spaces]

    def _load_buffers(self) -> dict[str, MemoryRegion]:
        regions = {}
        for value in self._launch.parameter_values:
            for _, buffer in value.pointers:
                regions[buffer.name] = self._filled(buffer.name, StateSpace.GLOBAL, buffer.data, buffer.element_size)
        return regions

    def _load_parameters(self) -> dict[str, MemoryRegion]:
        addresses = {name: region.address for name, region in self.buffers.items()}
        declared = self._launch.module.functions[self._launch.entry].parameters
        regions = {}
        for parameter, argument, value in zip(
            declared, self._launch.arguments, self._launch.parameter_values, strict=True
        ):
            data = value.with_addresses(addresses)
            if isinstance(argument, TensorMapArgument) and parameter.size < len(data):
                stored = self._filled(f"tensor map of {argument.buffer.name}", StateSpace.GLOBAL, data)
                data = stored.address.to_bytes(parameter.size, "little")
            regions[parameter.name] = self._filled(parameter.name, StateSpace.PARAM, data)
        return regions

    def _filled(
        self, name: str, space: StateSpace, data: bytes | Array, element_size: int | None = None
    ) -> MemoryRegion:
        content = np.frombuffer(data, np.uint8)
        region = self.address_space.allocate(name, space, len(content), element_size)
        region.data[: len(content)] = content
        return region

    def _load_statics(self) -> None:
        """All are allocated before any is filled, because one may hold another's address."""
        statics = self._variables_in(StateSpace.GLOBAL, StateSpace.CONST)
        for variable in statics:
            name = variable_name(variable.name)
            self._regions[variable] = self.address_space.allocate(name, variable.space, variable.size)
        by_name = {variable.name: self._regions[variable] for variable in statics}
        for variable in statics:
            if variable.initial_values:
                values = [_initial_bits(value, variable.type, by_name) for value in variable.initial_values]
                content = np.array(values, np.uint64).astype(variable.type.dtype).view(np.uint8)
                self._regions[variable].data[: len(content)] = content
        for write in self._launch.static_writes:
            end = write.offset + len(write.data)
            by_name[write.symbol].data[write.offset : end] = np.frombuffer(write.data, np.uint8)


def _local_name(variable: PtxVariable) -> str | None:
    """None for what the source has no name for: a whole frame, a temporary, or an argument of a call."""
    name = variable_name(variable.name)
    is_unnamed = variable.space is StateSpace.PARAM or name.startswith("__local_depot") or name == "temporary"
    return None if is_unnamed else name


def _initial_bits(value: InitialValue, datatype: DataType, statics: dict[str, MemoryRegion]) -> int:
    if isinstance(value, Immediate):
        return value.bits(datatype)
    if not isinstance(value, InitialAddress) or value.symbol.name not in statics:
        return 0  # the address of a function, and calls through pointers are refused
    region = statics[value.symbol.name]
    address = (region.generic_address if value.is_generic else region.address) + value.symbol.offset
    return address if value.byte is None else address >> 8 * value.byte & 255
