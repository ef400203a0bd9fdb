"""Remember each entry's resources, so that a view can say what the last edit of its code changed."""

from dataclasses import dataclass, replace

from oxide_lsp.compile.result import Compilation, Entry, Resources

_MAX_REMEMBERED = 4096


@dataclass(frozen=True, slots=True)
class _Measurement:
    ptx_hash: int
    now: Resources
    before: Resources | None


class ResourceHistory:
    def __init__(self) -> None:
        self._latest: dict[tuple[str, str, str, bool], _Measurement] = {}

    def noted(self, compilation: Compilation) -> Compilation:
        """The same, with `before` set for each entry whose code has changed."""
        by_kernel = {}
        for kernel_key, entries in compilation.entries.items():
            by_kernel[kernel_key] = [self._noted(kernel_key, entry) for entry in entries]
        while len(self._latest) > _MAX_REMEMBERED:
            del self._latest[next(iter(self._latest))]
        return replace(compilation, entries=by_kernel)

    def _noted(self, kernel_key: str, entry: Entry) -> Entry:
        if entry.resources is None:
            return entry
        key = (kernel_key, entry.signature.entry, entry.arch, entry.is_preview)
        last = self._latest.pop(key, None)
        before = None
        if last is not None:
            before = last.before if last.ptx_hash == hash(entry.ptx) else last.now
        self._latest[key] = _Measurement(hash(entry.ptx), entry.resources, before)
        return replace(entry, before=before) if before else entry
