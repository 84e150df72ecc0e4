import gc


def settle() -> None:
    """Call once a long-lived process has loaded, to spare its requests most collections."""
    gc.freeze()  # What was imported stays for good, so the collector need not walk it again.
    gc.set_threshold(10_000)  # One decision makes several times the default 700 objects.
