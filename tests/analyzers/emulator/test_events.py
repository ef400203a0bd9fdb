from oxide_analyzers import emulator
from oxide_analyzers.emulator import barriers, memory, scheduler
from tests.analyzers.emulator.kernels import kernel, launch, run


def events_of(hook, body, declarations="", **settings):
    events = []
    observer = type("Recorder", (emulator.Observer,), {hook: lambda self, event: events.append(event)})
    run(kernel(body, declarations), [observer()], **settings)
    return events


def test_a_line_event_has_the_lanes_that_arrive_and_those_that_are_active():
    *_, guarded, last = events_of("on_line", "setp.gt.u32 %p1, %thread, 1; @%p1 exit;")
    assert (guarded.lanes.tolist(), guarded.active_lanes.tolist()) == ([0, 1, 2, 3], [2, 3])
    assert (str(last.instruction.mnemonic), last.lanes.tolist()) == ("ret", [0, 1])


def test_a_branch_event_has_the_target_of_each_lane():
    body = "table: .branchtargets a, b; and.b32 %r1, %thread, 1; setp.ne.u32 %p1, %thread, 3; @%p1 brx.idx %r1, table;"
    (event,) = events_of("on_branch", f"{body} after: exit; a: exit; b: exit;")
    labels = event.frame.function.labels
    assert event.targets.tolist() == [labels["a"], labels["b"], labels["a"], labels["after"]]


def test_an_access_event_is_the_whole_vector_with_its_parts():
    body = "mad.wide.u32 %rd1, %thread, 8, %out; st.global.v2.u32 [%rd1], {%thread, 9};"
    _, event = events_of("on_access", body, threads=2, out=[5, 6, 7])
    assert event.operand.size == 8 and (event.addresses - event.addresses[0]).tolist() == [0, 8]
    assert [part.offsets.tolist() for part in event.in_bounds] == [[0, 8], [4]]
    assert [part.offsets.tolist() for part in event.out_of_bounds] == [[12]]
    first = event.in_bounds[0]
    assert (first.old_values.tolist(), first.stored_values.tolist()) == ([5, 7], [0, 1])


def test_a_barrier_event_comes_once_all_have_arrived():
    body = "setp.eq.u32 %p1, %thread, 0; @%p1 bra late; meet: bar.sync 0; ret; late: bra meet;"
    (event,) = events_of("on_barrier", body, blocks=2)
    assert event.lanes.tolist() == list(range(8))


def test_each_batch_is_announced():
    batches = events_of("on_batch", "", threads=1024, blocks=40)
    assert [(batch.first_block, batch.block_count) for batch in batches] == [(0, 32), (32, 8)]


def test_no_event_is_built_for_an_observer_that_does_not_listen(monkeypatch):
    def forbidden(*fields):
        raise AssertionError("an event was built")

    for module, names in [
        (scheduler, ["LineEvent", "BranchEvent"]),
        (memory, ["AccessEvent", "RegionWrite"]),
        (barriers, ["BlockBarrierEvent", "WarpSyncEvent"]),
    ]:
        for name in names:
            monkeypatch.setattr(module, name, forbidden)
    body = "bra next; next: bar.sync 0; bar.warp.sync -1; st.global.u32 [%cell], 1;"
    emulation = emulator.Emulation(launch(kernel(body)), [emulator.Observer()])
    emulation.run()
    assert emulation.buffers["out"].data[::4].tolist() == [1, 1, 1, 1]
