from tests.gpu.conftest import executors, prepared

__all__ = ["executors", "prepared"]
