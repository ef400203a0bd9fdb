"""The rows of the instruction table for asynchronous copies. Each gives None for a form that it does not cover."""

from dataclasses import replace

from oxide_analyzers.ptx import async_effects, atomic_arithmetic, effects
from oxide_analyzers.ptx.async_effects import GroupKind
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.effects import Effect, MemoryOperand
from oxide_analyzers.ptx.modifiers import MemoryOrder, Mnemonic, StateSpace, ThreadScope
from oxide_analyzers.ptx.operands import Address, Immediate, Operand, Register, VectorOperand

Operands = tuple[Operand, ...]

_COMPLETION = "mbarrier::complete_tx::bytes"
_MULTICAST = "multicast::cluster"
_RANKS = {f"{rank}d": rank for rank in range(1, 6)}
_BULK_FLAGS = ("reduce", "async", "bulk", "tensor", "tile", "bulk_group", "noftz", _COMPLETION, _MULTICAST, *_RANKS)


def copy(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    """Every form of `cp`."""
    if "prefetch" in mnemonic.flags:
        return effects.NoEffect(sources=operands)
    flags = tuple(flag for flag in mnemonic.flags if not flag.startswith("L2::"))
    policies = operands[-1:] if "L2::cache_hint" in mnemonic.flags else ()
    effect = _copy(mnemonic, flags, operands[: len(operands) - len(policies)])
    return effect and replace(effect, sources=(*effect.sources, *policies))


def _copy(mnemonic: Mnemonic, flags: tuple[str, ...], operands: Operands) -> Effect | None:
    match flags, operands:
        case ("async", "commit_group"), ():
            return effects.AsyncCopyGroup(action="commit_group", pending=None)
        case ("async", "wait_all"), ():
            return effects.AsyncCopyGroup(action="wait_all", pending=0)
        case ("async", "wait_group"), (Immediate(pending),):
            return effects.AsyncCopyGroup(sources=operands, action="wait_group", pending=pending)
        case ("async", "ca" | "cg"), (
            Address() as destination,
            Address() as source,
            Immediate(4 | 8 | 16 as size),
            *rest,
        ):
            return _small_copy(destination, source, size, tuple(rest))
        case ("async", "mbarrier", "arrive", *options), (Address() as address,) if options in ([], ["noinc"]):
            mbarrier = _mbarrier(address, mnemonic.space, ThreadScope.BLOCK)
            return async_effects.AsyncCopyArrival(accesses=(mbarrier,), is_counted=bool(options))
        case ("async", "bulk", "commit_group"), ():
            return async_effects.AsyncGroup(kind=GroupKind.BULK, commits=True, pending=None)
        case ("async", "bulk", "wait_group", *options), (Immediate(pending),) if options in ([], ["read"]):
            return async_effects.AsyncGroup(
                kind=GroupKind.BULK, commits=False, pending=pending, only_reads=bool(options)
            )
        case _, (Address() as destination, Address() as source, *rest) if "bulk" in flags:
            return _bulk_copy(mnemonic, flags, destination, source, rest)
    return None


def _small_copy(destination: Address, source: Address, size: int, rest: Operands) -> Effect | None:
    words = size // DataType.U32.size
    read = MemoryOperand(
        address=source, space=StateSpace.GLOBAL, type=DataType.U32, count=words, reads=True, is_async=True
    )
    write = replace(read, address=destination, space=StateSpace.SHARED, reads=False, writes=True)
    match rest:
        case ():
            return effects.AsyncCopy(accesses=(read, write))
        case (Register(type=DataType.PRED) as predicate,):
            return effects.AsyncCopy(sources=rest, accesses=(read, write), ignores_source=predicate)
        case (source_size,):
            return effects.AsyncCopy(sources=rest, accesses=(read, write), source_size=source_size)
    return None


def _mbarrier(address: Address, space: StateSpace | None, scope: ThreadScope) -> MemoryOperand:
    """What an operation does to its mbarrier when it completes."""
    return MemoryOperand(
        address=address, space=space, type=DataType.B64, reads=True, writes=True, order=MemoryOrder.RELEASE, scope=scope
    )


def _bulk_copy(
    mnemonic: Mnemonic, flags: tuple[str, ...], destination: Address, source: Address, rest: list[Operand]
) -> Effect | None:
    """After the addresses come the size, the mbarrier and the mask, each only if the form has one."""
    operator = next((flag for flag in flags if flag in atomic_arithmetic.OPERATORS), None)
    is_tensor = "tensor" in flags
    is_known = set(flags) <= {*_BULK_FLAGS, operator} and ("reduce" in flags) == (operator is not None)
    operand_count = (not is_tensor) + (_COMPLETION in flags) + (_MULTICAST in flags)
    if not is_known or len(mnemonic.spaces) != 2 or len(rest) != operand_count:
        return None

    coordinates: Operands = ()
    match destination.coordinates + source.coordinates:
        case (VectorOperand(elements),):
            coordinates = elements
    if len(coordinates) != sum(_RANKS.get(flag, 0) for flag in flags) or is_tensor != bool(coordinates):
        return None

    destination_space, source_space = mnemonic.spaces
    datatype = mnemonic.type if mnemonic.types else DataType.B32
    read = MemoryOperand(address=source, space=source_space, type=datatype, reads=True, is_async=True)
    write = replace(read, address=destination, space=destination_space, reads=False, writes=True)
    if operator is not None:
        write = replace(write, reads=True, order=MemoryOrder.RELAXED, scope=ThreadScope.GPU)
    accesses = [read, write]

    size = None if is_tensor else rest.pop(0)
    block_mask = rest.pop() if _MULTICAST in flags else None
    for address in rest:
        if not isinstance(address, Address):
            return None
        accesses.append(_mbarrier(address, destination_space, ThreadScope.CLUSTER))
    return async_effects.BulkCopy(
        sources=tuple(operand for operand in (size, block_mask) if operand is not None),
        accesses=tuple(accesses),
        size=size,
        coordinates=coordinates,
        block_mask=block_mask,
        operator=operator,
    )


def store(mnemonic: Mnemonic, operands: Operands) -> Effect | None:
    """`st.async` and `red.async`, to another block's shared memory."""
    operator = next((flag for flag in mnemonic.flags if flag in atomic_arithmetic.OPERATORS), None)
    if set(mnemonic.flags) - {operator} != {"async", _COMPLETION} or not mnemonic.types:
        return None
    match operands:
        case Address() as address, stored, Address() as mbarrier:
            values = stored.elements if isinstance(stored, VectorOperand) else (stored,)
            write = MemoryOperand(
                address=address, space=mnemonic.space, type=mnemonic.type, count=len(values), writes=True, is_async=True
            )
            if operator is not None:
                write = replace(write, reads=True, order=MemoryOrder.RELAXED, scope=ThreadScope.CLUSTER)
            signal = _mbarrier(mbarrier, mnemonic.space, ThreadScope.CLUSTER)
            return async_effects.AsyncStore(sources=values, accesses=(write, signal), operator=operator)
    return None
