from tests.analyzers.rules.counted_kernels import only, shown

ADD = "red.global.add.f32 [{}], 0f3F800000;"


def test_all_threads_on_one_address():
    assert only(ADD.format("%out")).message == "32 threads of each warp update one address in `out`, and take turns"


def test_an_address_for_each_thread():
    assert shown(ADD.format("%cell")) == []


def test_one_thread_of_each_block():
    assert shown("setp.eq.u32 %p1, %thread, 0; @%p1 " + ADD.format("%out")) == []
