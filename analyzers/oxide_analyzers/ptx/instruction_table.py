"""The one table of what each instruction reads, writes and orders. `ROWS`, at the end, has a row for each opcode.

A row gives None for modifiers or operands that it does not cover, so that nothing is ever ignored. The
instruction's effect is then unknown: the emulator refuses it, and the prover gives no verdict.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from oxide_analyzers.ptx import (
    async_effects,
    atomic_arithmetic,
    copy_rows,
    effects,
    float_arithmetic,
    integer_arithmetic,
    matrix_rows,
    tensor_conversions,
    wmma_rows,
)
from oxide_analyzers.ptx.effects import CollectiveKind, Effect, MemoryOperand
from oxide_analyzers.ptx.formulas import Formula
from oxide_analyzers.ptx.modifiers import MemoryOrder, Mnemonic, StateSpace, ThreadScope
from oxide_analyzers.ptx.operands import (
    Address,
    Operand,
    ParameterList,
    ResultPair,
    SpecialRegister,
    Symbol,
    VectorOperand,
)

Operands = tuple[Operand, ...]
EffectRow = Callable[[Mnemonic, Operands], Effect | None]

FORMULA_OPCODES = frozenset(integer_arithmetic.ROWS) | frozenset(float_arithmetic.ROWS)
_CACHE_FLAGS = ("nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt", "mmio")
_TIMER = SpecialRegister("%globaltimer")
_MBARRIER_WAITS = ("test_wait", "try_wait")
_COLLECTIVE_MODES = {
    CollectiveKind.SHUFFLE: ("up", "down", "bfly", "idx"),
    CollectiveKind.VOTE: ("ballot", "all", "any", "uni"),
    CollectiveKind.MATCH: ("any", "all"),
    CollectiveKind.REDUCE: tuple(atomic_arithmetic.REDUCTIONS),
}


def effect_of(mnemonic: Mnemonic, operands: Operands) -> Effect:
    """Ask `Instruction.effect`, which keeps the answer."""
    row = ROWS.get(mnemonic.opcode)
    effect = row(mnemonic, operands) if row else None
    return effect or effects.UnknownEffect(sources=operands)


# Arithmetic


@lru_cache(maxsize=4096)
def formula_of(mnemonic: Mnemonic) -> Formula | None:
    """What an arithmetic instruction computes, if that is known."""
    has_only_types_and_flags = len(mnemonic.types) + len(mnemonic.flags) == len(mnemonic.modifiers)
    if not (mnemonic.types and has_only_types_and_flags and all(datatype.has_dtype for datatype in mnemonic.types)):
        return None
    for rows in (integer_arithmetic.ROWS, float_arithmetic.ROWS):
        if mnemonic.opcode in rows and (formula := rows[mnemonic.opcode](mnemonic)):
            return formula
    return tensor_conversions.conversion(mnemonic) if mnemonic.opcode == "cvt" else None


def _arithmetic(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    if "cc" in mnemonic.flags:
        return _carry_arithmetic(mnemonic, operands)
    if mnemonic.opcode == "mov" and operands[1:] == (_TIMER,):
        return effects.TimerRead(results=operands[:1], is_pure=False)
    formula = formula_of(mnemonic)
    if formula is None or len(operands) != 1 + len(formula.source_types) or isinstance(operands[0], ResultPair):
        return _pure(mnemonic, operands)
    return effects.Arithmetic(results=operands[:1], sources=operands[1:], formula=formula)


def _carry_arithmetic(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    operand_count = 4 if mnemonic.opcode in ("mad", "madc") else 3
    is_integer = len(mnemonic.types) == 1 and mnemonic.type.is_integer
    if not is_integer or len(operands) != operand_count or not mnemonic.has_only("cc", "lo", "hi"):
        return None
    return effects.CarryArithmetic(
        results=operands[:1],
        sources=operands[1:],
        type=mnemonic.type,
        subtracts=mnemonic.opcode in ("sub", "subc"),
        takes_high_half="hi" in mnemonic.flags,
        reads_carry=mnemonic.opcode in ("addc", "subc", "madc"),
        writes_carry="cc" in mnemonic.flags,
    )


def _convert_address(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    if mnemonic.space is None or not mnemonic.types or len(operands) != 2 or not mnemonic.has_only("to"):
        return None
    return effects.AddressConversion(
        results=operands[:1],
        sources=operands[1:],
        space=mnemonic.space,
        type=mnemonic.type,
        to_generic="to" not in mnemonic.flags,
    )


def _test_space(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    if mnemonic.space is None or mnemonic.space in (StateSpace.PARAM, StateSpace.REG) or len(operands) != 2:
        return None
    return effects.SpaceTest(results=operands[:1], sources=operands[1:], is_pure=True, space=mnemonic.space)


def _pure(mnemonic: Mnemonic, operands: Operands) -> Effect:
    """It sets its first operand to some function of the others."""
    return effects.OpaqueResults(results=operands[:1], sources=operands[1:], is_pure=True)


def _impure(mnemonic: Mnemonic, operands: Operands) -> Effect:
    """It sets only its first operand, to a value that may depend on anything."""
    return effects.OpaqueResults(results=operands[:1], sources=operands[1:], is_pure=False)


# Memory


def _memory_operand(mnemonic: Mnemonic, address: Operand, *known_flags: str) -> MemoryOperand | None:
    """The access that an instruction's modifiers describe. The caller says whether it reads or writes."""
    if not isinstance(address, Address) or address.coordinates or not mnemonic.types:
        return None
    for flag in mnemonic.flags:
        if flag not in (*known_flags, *_CACHE_FLAGS) and not flag.startswith(("L1::", "L2::")):
            return None
    return MemoryOperand(
        address=address,
        space=mnemonic.space,
        type=mnemonic.type,
        count=mnemonic.vector_length,
        order=mnemonic.order or MemoryOrder.WEAK,
        scope=mnemonic.scope,
    )


def _elements(operand: Operand, count: int) -> Operands | None:
    """The operand for each element of an access."""
    if count == 1:
        return (operand,)
    if isinstance(operand, VectorOperand) and len(operand.elements) == count:
        return operand.elements
    return None


def _load(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    if len(operands) < 2:
        return None
    loaded, address, *cache_policy = operands
    access = _memory_operand(mnemonic, address)
    results = _elements(loaded, mnemonic.vector_length)
    if access is None or results is None:
        return None
    return effects.MemoryLoad(results=results, sources=tuple(cache_policy), accesses=(replace(access, reads=True),))


def _store(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    if "async" in mnemonic.flags:
        return copy_rows.store(mnemonic, operands)
    if len(operands) < 2:
        return None
    address, stored, *cache_policy = operands
    access = _memory_operand(mnemonic, address)
    sources = _elements(stored, mnemonic.vector_length)
    if access is None or sources is None:
        return None
    return effects.MemoryStore(sources=(*sources, *cache_policy), accesses=(replace(access, writes=True),))


def _atomic(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    if mnemonic.space in (StateSpace.SHARED, StateSpace.CLUSTER_SHARED) and "async" in mnemonic.flags:
        return copy_rows.store(mnemonic, operands) or _spares_global_memory(mnemonic, operands)
    results = operands[:1] if mnemonic.opcode == "atom" else ()
    operator = next((flag for flag in mnemonic.flags if flag in atomic_arithmetic.OPERATORS), None)
    if operator is None or len(operands) < len(results) + 2:
        return None
    address, *sources = operands[len(results) :]
    access = _memory_operand(mnemonic, address, operator, "noftz")
    if access is None:
        return None
    access = replace(access, reads=True, writes=True, order=mnemonic.order or MemoryOrder.RELAXED)
    return effects.AtomicUpdate(results=results, sources=tuple(sources), accesses=(access,), operator=operator)


def _copy(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    effect = copy_rows.copy(mnemonic, operands)
    if effect is None and "bulk" not in mnemonic.flags:
        return _spares_global_memory(mnemonic, operands)
    return effect


def _map_address(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    if not mnemonic.types or mnemonic.flags:
        return None
    match mnemonic.opcode, operands:
        case "mapa", (result, address, rank):
            return async_effects.ClusterAddress(results=(result,), sources=(address, rank), type=mnemonic.type)
        case "getctarank", (result, address):
            return async_effects.ClusterRank(results=(result,), sources=(address,), type=mnemonic.type)
    return None


def _unknown_wmma(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    return None if "store" in mnemonic.flags else _spares_global_memory(mnemonic, operands)


def _spares_global_memory(mnemonic: Mnemonic, operands: Operands) -> Effect:
    """All that is known of it is that it does not write global memory."""
    return effects.UnknownEffect(sources=operands, may_write_global=False)


# Synchronisation


def _fence(mnemonic: Mnemonic, operands: Operands) -> Effect:
    default_order = MemoryOrder.SC if mnemonic.opcode == "membar" else MemoryOrder.ACQ_REL
    is_async = any(flag.startswith("async") for flag in mnemonic.flags)
    return effects.Fence(
        sources=operands,
        order=mnemonic.order or default_order,
        scope=mnemonic.scope,
        orders_async_proxy=is_async and mnemonic.space is not StateSpace.GLOBAL,
    )


def _barrier(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    flags = tuple(flag for flag in mnemonic.flags if flag != "aligned")
    if mnemonic.scope is ThreadScope.CLUSTER:
        return _cluster_barrier(mnemonic, flags)
    match flags, operands:
        case ("warp", "sync"), (_,):
            return effects.WarpBarrier(sources=operands)
        case ("sync" | "arrive" as action,), (barrier_id, *counts):
            count = counts[0] if counts else None
            waits = action == "sync"
            return effects.BlockBarrier(
                sources=operands, id=barrier_id, thread_count=count, waits=waits, reduction=None
            )
        case ("red", reduction), (result, barrier_id, *counts, _):
            count = counts[0] if counts else None
            return effects.BlockBarrier(
                results=(result,),
                sources=operands[1:],
                id=barrier_id,
                thread_count=count,
                waits=True,
                reduction=reduction,
            )
    return None


def _cluster_barrier(mnemonic: Mnemonic, flags: tuple[str, ...]) -> Effect | None:
    if flags == ("arrive",):
        return effects.ClusterBarrier(waits=False, order=mnemonic.order or MemoryOrder.RELEASE)
    if flags == ("wait",):
        return effects.ClusterBarrier(waits=True, order=mnemonic.order or MemoryOrder.ACQUIRE)
    return None


def _mbarrier(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    """Only some of its forms have a result, which then comes before the address."""
    position = next((index for index, operand in enumerate(operands) if isinstance(operand, Address)), None)
    access = None if position is None else _memory_operand(mnemonic, operands[position], *mnemonic.flags)
    if position is None or access is None:
        return _spares_global_memory(mnemonic, operands)
    action = ".".join(flag for flag in mnemonic.flags if flag != "parity")
    if action in _MBARRIER_WAITS:
        access = replace(access, reads=True, order=mnemonic.order or MemoryOrder.ACQUIRE)
    else:
        reads = action not in ("init", "inval")
        access = replace(access, reads=reads, writes=True, order=mnemonic.order or MemoryOrder.RELEASE)
    return effects.MbarrierOperation(
        results=operands[:position], sources=operands[position + 1 :], accesses=(access,), action=action
    )


def _warp_collective(mnemonic: Mnemonic, operands: Operands) -> Effect:
    kind = CollectiveKind(mnemonic.opcode)
    mode = next((flag for flag in mnemonic.flags if flag in _COLLECTIVE_MODES[kind]), None)
    operand_count = 5 if kind is CollectiveKind.SHUFFLE else 3
    is_on_integers = len(mnemonic.types) == 1 and not mnemonic.type.is_float
    if mode is None or set(mnemonic.flags) != {"sync", mode} or len(operands) != operand_count or not is_on_integers:
        return _impure(mnemonic, operands)
    results = operands[0].elements if isinstance(operands[0], ResultPair) else operands[:1]
    return effects.WarpCollective(results=results, sources=operands[1:], kind=kind, mode=mode, type=mnemonic.type)


def _elect(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    match operands:
        case ResultPair(results), mask:
            return effects.WarpElection(results=results, sources=(mask,), is_pure=False)
    return None


# Control flow


def _branch(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    match mnemonic.opcode, operands:
        case "bra", (Symbol(label),):
            return effects.DirectBranch(label=label)
        case "brx", (index, Symbol(table)):
            return effects.IndirectBranch(sources=(index,), table=table)
    return None


def _call(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    """`call (results), callee, (arguments), prototype`, where all but the callee may be left out."""
    results: Operands = ()
    if operands and isinstance(operands[0], ParameterList):
        results = operands[0].elements
        operands = operands[1:]
    match operands:
        case callee, ParameterList(arguments), *_:
            return effects.FunctionCall(results=results, sources=(callee, *arguments))
        case callee, *_:
            return effects.FunctionCall(results=results, sources=(callee,))
    return None


def _each(opcodes: str, row: EffectRow) -> dict[str, EffectRow]:
    return dict.fromkeys(opcodes.split(), row)


def _either(row: EffectRow, fallback: EffectRow) -> EffectRow:
    return lambda mnemonic, operands: row(mnemonic, operands) or fallback(mnemonic, operands)


ROWS: dict[str, EffectRow] = {
    **dict.fromkeys(FORMULA_OPCODES, _arithmetic),
    **_each("addc subc madc", _carry_arithmetic),
    **_each("set slct szext bmsk fns tex tld4 txq suq", _pure),
    **_each("createpolicy brkpt", _impure),
    "elect": _either(_elect, _impure),
    "mma": _either(matrix_rows.product, _impure),
    "movmatrix": _either(matrix_rows.transpose, _impure),
    **_each("ldmatrix stmatrix", _either(matrix_rows.load_or_store, _spares_global_memory)),
    "wgmma": _either(matrix_rows.warpgroup, _spares_global_memory),
    **_each("mapa getctarank", _either(_map_address, _spares_global_memory)),
    "cvta": _convert_address,
    "isspacep": _either(_test_space, _pure),
    **_each("ld ldu", _load),
    "st": _store,
    **_each("atom red", _atomic),
    "cp": _copy,
    **_each("fence membar", _fence),
    **_each("bar barrier", _barrier),
    "mbarrier": _mbarrier,
    **_each("shfl vote match redux", _warp_collective),
    "activemask": lambda mnemonic, operands: effects.ActiveMask(results=operands) if operands else None,
    **_each("bra brx", _branch),
    "call": _call,
    "ret": lambda mnemonic, operands: effects.FunctionReturn(),
    "exit": lambda mnemonic, operands: effects.ThreadExit(),
    "trap": lambda mnemonic, operands: effects.Trap(),
    **_each(
        "nanosleep pmevent prefetch prefetchu setmaxnreg griddepcontrol",
        lambda mnemonic, operands: effects.NoEffect(sources=operands),
    ),
    "wmma": _either(wmma_rows.effect_of, _unknown_wmma),
    **_each("tcgen05 suld applypriority", _spares_global_memory),
    **_each("clusterlaunchcontrol alloca stacksave stackrestore", _spares_global_memory),
}
