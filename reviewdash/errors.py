class SetupError(Exception):
    """Something about the machine or the environment is wrong. The message is one sentence."""
