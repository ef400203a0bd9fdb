"""The variables of an arbitrary launch: its extents, one thread's ids, the kernel's inputs and its buffers."""

from typing import NamedTuple

from oxide_analyzers.prover.problem import KernelInterface, LaunchSet, PointerInput, ScalarInput, ScalarKind
from oxide_analyzers.prover.smt.arithmetic import floor_divide, modulo
from oxide_analyzers.prover.smt.expressions import (
    Expr,
    IsZeroExpr,
    Taint,
    VariableExpr,
    VariableRole,
    as_expr,
    constant,
    constant_term,
    variable,
)
from oxide_analyzers.prover.smt.logic import TRUE, all_of, at_most, conjuncts, equal, less
from oxide_analyzers.prover.smt.ranges import IntRange
from oxide_analyzers.prover.symbolic.events import SymbolicRegion
from oxide_analyzers.prover.symbolic.machine_integers import SMALL_SIZE
from oxide_analyzers.prover.symbolic.parameters import GLOBAL_ADDRESSES, SymbolicParameters
from oxide_analyzers.prover.symbolic.precondition_formulas import PreconditionTranslator
from oxide_analyzers.ptx.architecture import MAX_GRID, WARP
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.operands import SpecialRegister
from oxide_analyzers.ptx.symbols import variable_name
from oxide_analyzers.ptx.syntax import PtxModule, PtxVariable

_MAX_BLOCK_THREADS = 1024
_SHORT_ADDRESSES = IntRange(2**24, 2**25)
"""Those outside global memory, which fit in 32 bits."""
_FIRST_FUNCTION_ADDRESS = 2**50
_FUNCTION_SPACING = 16


class LocalArray(NamedTuple):
    frame: Expr
    """The address of the local memory that it is a part of."""
    bytes: range
    name: str | None


class SymbolicLaunch:
    """Whatever the set of launches fixes is a constant here, and the rest are variables."""

    def __init__(self, module: PtxModule, interface: KernelInterface, launches: LaunchSet) -> None:
        self.module = module
        self.interface = interface
        self.entry = module.functions[interface.entry]
        self.block = [_extent(extent, _MAX_BLOCK_THREADS) for extent in launches.block]
        self.grid = [_extent(extent, limit) for extent, limit in zip(launches.grid, MAX_GRID, strict=True)]
        self.thread_ids = [_index_below(extent) for extent in self.block]
        self.block_ids = [_index_below(extent) for extent in self.grid]
        self.partner_lane = VariableExpr(VariableRole.PLACEHOLDER, IntRange(0, WARP - 1))
        """It stands for any lane of the thread's warp, until a second thread's is put in its place."""
        self.local_arrays: dict[Expr, LocalArray] = {}
        """By the variable that is each one's address."""
        self.parameters = SymbolicParameters(self.entry, interface.inputs, launches.preconditions)
        self.regions: dict[Expr, SymbolicRegion] = {}
        """By the variable that is each one's address."""
        self.function_addresses: dict[str, Expr] = {}
        """Of the functions that have had theirs taken."""
        self._variable_addresses: dict[PtxVariable, Expr] = {}
        self._translator = PreconditionTranslator(self.parameters.values, self.grid, self.block)
        self.shared_bytes = self._shared_bytes(launches)
        self._dynamic_shared_address = self._allocate(None, StateSpace.SHARED, self.shared_bytes)
        self._add_buffers()
        self.facts = self._facts(launches)
        """What is true of every launch of the set."""
        self.is_valid_thread = all_of(*map(less, self.thread_ids + self.block_ids, self.block + self.grid))

    def _shared_bytes(self, launches: LaunchSet) -> Expr | None:
        if isinstance(launches.shared_bytes, int):
            return constant(launches.shared_bytes)
        return None if launches.shared_bytes is None else self._translator.number(launches.shared_bytes)

    def _add_buffers(self) -> None:
        values = self.parameters.values
        for name, pointer in self.parameters.inputs.items():
            if isinstance(pointer, PointerInput):
                size = values[pointer.length] * pointer.element_size if pointer.length else None
                self.regions.setdefault(values[name], SymbolicRegion(name, StateSpace.GLOBAL, size))

    def _facts(self, launches: LaunchSet) -> Expr:
        width, height, depth = self.block
        thread_count = width * height * depth
        facts = [] if thread_count.constant else [at_most(thread_count, _MAX_BLOCK_THREADS)]
        if self.shared_bytes is not None:
            facts.append(at_most(0, self.shared_bytes))
        facts += map(self._translator.condition, launches.preconditions)
        return all_of(*facts)

    def fix_inputs(self, checks: Expr) -> bool:
        """Makes a constant of each input that these checks set to one. Returns whether there was any."""
        constants = {}
        for check in conjuncts(checks):
            if isinstance(check, IsZeroExpr):
                offset = constant_term(check.operand)
                constants[check.operand - offset] = constant(-offset)
        has_fixed_any = False
        for name, value in self.parameters.values.items():
            if value in constants and value.constant is None:
                self.facts = all_of(self.facts, equal(value, constants[value]))
                self.parameters.values[name] = constants[value]
                has_fixed_any = True
        return has_fixed_any

    def size_names(self) -> dict[Expr, str]:
        """The integer inputs and the extents that are not constants, each with its name in a precondition."""
        names = {}
        for name, kernel_input in self.parameters.inputs.items():
            value = self.parameters.values[name]
            is_integer = isinstance(kernel_input, ScalarInput) and kernel_input.kind is not ScalarKind.FLOAT
            if is_integer and value not in self.regions:
                names[value] = name
        for letter, grid_extent, block_extent in zip("xyz", self.grid, self.block, strict=True):
            names |= {grid_extent: f"grid.{letter}", block_extent: f"block.{letter}"}
        return {size: name for size, name in names.items() if size.constant is None}

    # The thread

    @property
    def _linear_thread_id(self) -> Expr:
        x, y, z = self.thread_ids
        width, height, _ = self.block
        return x + (y + z * height) * width

    @property
    def warp_id(self) -> Expr:
        return floor_divide(self._linear_thread_id, WARP)

    @property
    def lane_id(self) -> Expr:
        return modulo(self._linear_thread_id, WARP)

    def has_lane(self, lane: Expr) -> Expr:
        """Whether the thread's warp has that lane. The last warp of a block may be short."""
        width, height, depth = self.block
        thread_count = width * height * depth
        if thread_count.constant and thread_count.constant % WARP == 0:
            return TRUE
        return less(self.warp_id * WARP + lane, thread_count)

    def special_register(self, register: SpecialRegister) -> Expr | None:
        """None for one that may hold anything, such as a clock."""
        match register:
            case SpecialRegister("%tid", int(axis)):
                return self.thread_ids[axis]
            case SpecialRegister("%ctaid", int(axis)):
                return self.block_ids[axis]
            case SpecialRegister("%ntid", int(axis)):
                return self.block[axis]
            case SpecialRegister("%nctaid", int(axis)):
                return self.grid[axis]
            case SpecialRegister("%laneid"):
                return self.lane_id
            case SpecialRegister("%warpid"):
                return self.warp_id
            case SpecialRegister("WARP_SZ"):
                return constant(WARP)
            case SpecialRegister("%dynamic_smem_size"):
                return self.shared_bytes
        return None

    # Addresses

    def region_at(self, base: Expr) -> SymbolicRegion:
        """An input of untyped PTX becomes a buffer when it is first used as a pointer."""
        if base not in self.regions:
            name = next(name for name, value in self.parameters.values.items() if value is base)
            self.regions[base] = SymbolicRegion(name, StateSpace.GLOBAL, None)
        return self.regions[base]

    def address_of_variable(self, declared: PtxVariable) -> Expr:
        if declared.space is StateSpace.SHARED and not declared.count:
            return self._dynamic_shared_address
        if declared not in self._variable_addresses:
            name = variable_name(declared.name)
            self._variable_addresses[declared] = self._allocate(
                name, declared.space, declared.size or None, declared.name
            )
        return self._variable_addresses[declared]

    def address_of_function(self, name: str) -> Expr:
        address = constant(_FIRST_FUNCTION_ADDRESS + _FUNCTION_SPACING * len(self.function_addresses))
        return self.function_addresses.setdefault(name, address)

    def allocate_local(self) -> Expr:
        """The address of a new variable that only the thread itself can see."""
        return self._allocate(None, StateSpace.LOCAL, None)

    def allocate_local_array(self, frame: Expr, part: range, name: str | None = None) -> Expr:
        """Another address for some bytes of local memory, by which an access shows that it means to stay in them."""
        base = self.allocate_local()
        self.local_arrays[base] = LocalArray(frame, part, name)
        return base

    def _allocate(
        self, name: str | None, space: StateSpace, size: Expr | int | None, symbol: str | None = None
    ) -> Expr:
        addresses = GLOBAL_ADDRESSES if space is StateSpace.GLOBAL else _SHORT_ADDRESSES
        base = variable(VariableRole.UNIFORM, addresses, taints=Taint.POINTER)
        self.regions[base] = SymbolicRegion(name, space, None if size is None else as_expr(size), symbol)
        return base


def _extent(fixed: int | None, limit: int) -> Expr:
    if fixed:
        return constant(fixed)
    return variable(VariableRole.UNIFORM, IntRange(1, limit), IntRange(1, SMALL_SIZE))


def _index_below(extent: Expr) -> Expr:
    values = IntRange(0, extent.range.high - 1)
    return variable(VariableRole.THREAD_INDEX, values, IntRange(0, extent.small_range.high - 1))
