"""Inside a worker process: whether its parent has asked the current call to end early."""

import threading

requested = threading.Event()
"""Work that can give a partial result looks at it often. It is cleared for each call."""
