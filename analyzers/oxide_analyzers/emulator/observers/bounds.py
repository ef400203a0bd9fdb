"""Report accesses outside a buffer, a shared array or a call's frame."""

from oxide_analyzers.emulator.events import AccessEvent, Observer
from oxide_analyzers.emulator.findings import BufferLocation, FindingLog, OutOfBounds


class BoundsChecker(Observer):
    def __init__(self, log: FindingLog) -> None:
        self._log = log

    def on_access(self, event: AccessEvent) -> None:
        for part in event.out_of_bounds:
            finding = OutOfBounds(
                instructions=(event.site,),
                threads=(event.thread(part.lanes[0]),),
                location=BufferLocation.of(part.region, part.offsets[0]),
                writes=event.operand.writes,
            )
            self._log.add(finding)
